"""The rules and layouts of each puzzle family, and the bit codes that files give them."""

from collections.abc import Iterable

import numpy as np

PGM_BITS = (
    *("shape", "line"),
    *("color", "number", "position", "size", "type"),
    *("progression", "XOR", "OR", "AND", "consistent_union"),
)
_ALL_RELATIONS = PGM_BITS[7:]
_PGM_RELATIONS = {
    "shape size": _ALL_RELATIONS,
    "shape color": _ALL_RELATIONS,
    "shape type": _ALL_RELATIONS,
    "shape number": ("progression", "consistent_union"),
    "shape position": ("XOR", "OR", "AND"),
    "line color": _ALL_RELATIONS,
    "line type": ("XOR", "OR", "AND", "consistent_union"),
}
#: PGM's 29 triples, each spelled "object attribute relation".
PGM_RULES = tuple(
    f"{dimension} {relation}"
    for dimension, relations in _PGM_RELATIONS.items()
    for relation in relations
)

_RAVEN_RELATIONS = ("constant", "progression", "arithmetic", "distribute_three")
_RAVEN_ATTRIBUTES = ("number", "position", "type", "size", "color")
RAVEN_BITS = (*_RAVEN_RELATIONS, *_RAVEN_ATTRIBUTES)
#: RAVEN's 18 rules. Its files give constant number and constant position one label.
RAVEN_RULES = (
    "number/position constant",
    *(
        f"{attribute} {relation}"
        for attribute in _RAVEN_ATTRIBUTES
        for relation in _RAVEN_RELATIONS
        if f"{attribute} {relation}"
        not in ("number constant", "position constant", "type arithmetic")
    ),
)

#: What the rules of any kind of puzzle are called.
PLAIN_ATTRIBUTES = ("colour", "fill", "size", "shape", "number", "position", "orientation", "parts")
PLAIN_RELATIONS = (
    *("constancy", "progression", "distribution", "arithmetic", "rotation", "reflection"),
    *("repetition", "exchange", "diagonal", "OR", "AND", "XOR", "XNOR", "difference"),
)

#: RAVEN's folder names, by the tree node that tells each layout from the others.
RAVEN_LAYOUTS = {
    "Center_Single": "center_single",
    "Distribute_Four": "distribute_four",
    "Distribute_Nine": "distribute_nine",
    "Left_Center_Single": "left_center_single_right_center_single",
    "Up_Center_Single": "up_center_single_down_center_single",
    "In_Center_Single": "in_center_single_out_center_single",
    "In_Distribute_Four": "in_distribute_four_out_center_single",
}


def pgm_meta_target(rules: Iterable[str]) -> np.ndarray:
    """Returns PGM's 12 bits: which objects, attributes and relations occur in `rules`."""
    words = {word for rule in rules for word in rule.split()}
    return np.array([bit in words for bit in PGM_BITS], np.uint8)


def raven_meta_target(rules: Iterable[str]) -> np.ndarray:
    """Returns RAVEN's 9 bits: which relations and attributes occur in `rules`."""
    words = {word for rule in rules for word in rule.replace("/", " ").split()}
    return np.array([bit in words for bit in RAVEN_BITS], np.uint8)


def decode_pgm_rules(encoded: np.ndarray) -> tuple[str, ...]:
    """Names the rows of a `relation_structure_encoded` array, skipping the unused ones."""
    return tuple(
        " ".join(PGM_BITS[bit] for bit in np.flatnonzero(row)) for row in encoded if row.any()
    )


def decode_raven_rules(meta_matrix: np.ndarray) -> tuple[str, ...]:
    """Names the distinct rules in the rows of a `meta_matrix` array."""
    names = (
        "/".join(_RAVEN_ATTRIBUTES[bit] for bit in np.flatnonzero(row[4:]))
        + f" {_RAVEN_RELATIONS[int(np.argmax(row[:4]))]}"
        for row in meta_matrix
        if row.any()
    )
    return tuple(dict.fromkeys(names))
