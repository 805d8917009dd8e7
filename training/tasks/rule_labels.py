"""Ties each kind of rule label to the outputs of `general`'s named heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from serving.explanation import UNNAMED
from serving.formats.rules import PGM_BITS, PGM_RULES, RAVEN_BITS, RAVEN_RULES
from training.data.source import PuzzleSource

#: Is added to a logit to leave it out. Minus infinity would make gradients NaN.
_LEFT_OUT = -1e4
_PGM_ATTRIBUTES = tuple(dict.fromkeys(rule.rsplit(" ", 1)[0] for rule in PGM_RULES))
#: Each dataset's attributes, relations, rule bits and whole rules.
_DATASETS = (
    (_PGM_ATTRIBUTES, PGM_BITS[7:], PGM_BITS, PGM_RULES),
    (RAVEN_BITS[4:], RAVEN_BITS[:4], RAVEN_BITS, RAVEN_RULES),
)


@dataclass(frozen=True, eq=False)
class RuleLabels:
    """Each rule has a label: 1 if it holds, 0 if not, and -1 if that is unknown.

    A rule is a direction, an attribute and a relation, as in the model's output `relations`.

    Attributes:
        kind: `"triples"` if a label names an attribute with its relation, or else `"bits"`.
        attributes: The names of the heads.
        relations: The names of what each head can find.
    """

    kind: str
    attributes: Sequence[str]
    relations: Sequence[str]

    @property
    def names(self) -> dict[str, Any]:
        """The names of the heads, as a card holds them."""
        return {"attributes": [*self.attributes], "relations": [*self.relations]}

    def losses(self, relations: Any, labels: dict[str, Any]) -> tuple[Any, Any]:
        """Takes logits `(puzzles, candidates, 2, attributes, relations)`.

        Returns:
            The candidates' scores by the labelled rules alone, and each puzzle's cross-entropy of
            the right candidate's rules against the labels.
        """
        from keras import ops  # planning never loads Keras

        count, bits = ops.shape(relations)[1], labels["rules"]
        logits = ops.reshape(relations, (-1, count, bits.shape[1]))
        right = ops.sum(ops.one_hot(labels["answers"], count)[:, :, None] * logits, axis=1)
        errors = ops.binary_crossentropy(ops.relu(bits), right, from_logits=True)
        # A puzzle has many rules, and the surest of them must not make up for one that fails.
        scores = -ops.sum(ops.softplus(-logits) * ops.relu(bits)[:, None], axis=-1)
        return scores, ops.sum(ops.where(bits >= 0, errors, 0.0), axis=-1)


@dataclass(frozen=True, eq=False)
class DatasetLabels(RuleLabels):
    """The labels of PGM or RAVEN. Each bit says that at least one of some rules holds.

    Attributes:
        covers: `(bits, rules)`, 1 where a bit speaks of a rule.
        from_categories: For triples, `(categories, bits)`: the bits that each category sets.
    """

    covers: np.ndarray
    from_categories: np.ndarray | None = None

    def losses(self, relations: Any, labels: dict[str, Any]) -> tuple[Any, Any]:
        from keras import ops

        covers = ops.convert_to_tensor(self.covers)
        if self.from_categories is None:
            bits = labels["rules"]
        else:
            bits = ops.minimum(ops.matmul(labels["membership"], self.from_categories), 1.0)
        count = ops.shape(relations)[1]
        logits = ops.reshape(relations, (-1, count, self.covers.shape[1]))
        right = ops.sum(ops.one_hot(labels["answers"], count)[:, :, None] * logits, axis=1)
        found = ops.logsumexp(right[:, None] + _LEFT_OUT * (1 - covers), axis=-1)
        errors = ops.sum(ops.binary_crossentropy(bits, found, from_logits=True), axis=-1)
        # A bit that is off rules out all that it covers. For one rule, 12 bits so leave one triple.
        possible = ops.relu(1 - ops.matmul(1 - bits, covers))[:, None] * covers
        by_bit = ops.logsumexp(logits[:, :, None] + _LEFT_OUT * (1 - possible[:, None]), axis=-1)
        return ops.sum(by_bit * (bits * ops.max(possible, axis=-1))[:, None], axis=-1), errors


def rule_labels(source: PuzzleSource, triples: bool = True) -> RuleLabels | None:
    """Returns the richest labels that `source` has, or None if its bits have no known names."""
    if names := source.description.get("rule_names"):
        named = source.description.get("rule_attributes")
        return RuleLabels("triples" if named else "bits", named or (UNNAMED,), names)
    for attributes, relations, bits, rules in _DATASETS:
        has_triples = set(source.categories) <= set(rules)
        # A file's bits are its dataset's. Those of a user's generator could mean anything.
        is_known = has_triples or "puzzles" in source.description
        if not is_known or source.label_bits.get("rules") != len(bits):
            continue
        cells = [{*attribute.split(), x} for attribute, x in product(attributes, relations)]
        if not (triples and has_triples):
            covers = np.array([[bit in cell for cell in cells] for bit in bits], "float32")
            return DatasetLabels("bits", attributes, relations, np.tile(covers, 2))
        named = _cells_of(source.categories, cells)
        # Rules that a regime holds out of training are taught neither to hold nor to fail.
        taught = named.any(axis=0) | ~_cells_of(rules, cells).any(axis=0)
        covers = np.tile(np.eye(len(cells), dtype="float32")[taught], 2)
        return DatasetLabels("triples", attributes, relations, covers, named[:, taught])
    return None


def _cells_of(rules: Sequence[str], cells: Sequence[set[str]]) -> np.ndarray:
    words = [set(rule.replace("/", " ").split()) for rule in rules]
    return np.array([[cell <= own for cell in cells] for own in words], "float32")
