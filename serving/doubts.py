"""The reasons not to trust an answer."""

from collections.abc import Sequence

import numpy as np

from serving.explanation import Explanation
from serving.formats.puzzle import CONTEXT_PANELS, letter_of

#: The most grey levels that the inside of a blank panel spans, JPEG's noise included.
_FLAT = 8
#: Frames and PGM's corner dot lie within this many pixels of the edge.
_EDGE = 4
#: An answer is unsure below this probability, and a near tie if another has this share of its.
_SURE, _NEAR = 0.75, 0.6
#: In drawings, at least this share of all pixels is within `_FLAT` grey levels of one tone.
#: Generated puzzles have 0.49 or more, and pieces of a portrait photograph about 0.3.
_LEAST_PAPER = 0.4


def blank(context: np.ndarray, candidates: np.ndarray) -> list[str]:
    """Finds puzzles with nothing to see, whatever the model. PGM allows some blank panels."""

    def all_flat(panels: np.ndarray) -> bool:
        return all(np.ptp(panel[_EDGE:-_EDGE, _EDGE:-_EDGE]) <= _FLAT for panel in panels)

    warnings = []
    if all_flat(context):
        warnings.append("every context panel is blank")
    if len(candidates) > 1 and all_flat(candidates):
        warnings.append("every candidate is blank")
    return warnings


def unfamiliar(
    family: str, familiarity: np.ndarray, names: Sequence[str] | None = None
) -> list[str]:
    """Names the panels that a model does not take for its family's."""
    parts = {
        "context panel": familiarity[:CONTEXT_PANELS],
        "candidate": familiarity[CONTEXT_PANELS:],
    }
    warnings = []
    for name, chances in parts.items():
        foreign = np.flatnonzero(chances < 0.5).tolist()
        if len(foreign) == len(chances):
            warnings.append(f"no {name} looks like a {family.upper()} panel")
        elif foreign:
            which = _listed(name, foreign, names)
            warnings.append(f"{which}: unlike any {family.upper()} panel")
    return warnings


def unsolved(explanation: Explanation, answer: int) -> list[str]:
    """Says so if the model's own reasons do not bear out its answer."""
    if not explanation.rules:
        return ["no rule was found"]
    if broken := explanation.broken[answer]:
        return [f"no candidate fits: even the best breaks {', '.join(broken)}"]
    return []


def undecided(probabilities: np.ndarray, names: Sequence[str] | None = None) -> list[str]:
    """Says so if the best candidate is hardly ahead of the next, or is not likely enough."""
    best, *others = np.argsort(-probabilities, kind="stable").tolist()
    if others and probabilities[others[0]] >= _NEAR * probabilities[best]:
        return [f"a near tie between {_listed('candidate', sorted([best, others[0]]), names)}"]
    if probabilities[best] < _SURE:
        return [f"unsure: the best candidate has a probability of only {probabilities[best]:.0%}"]
    return []


def poor_fit(fit: float) -> list[str]:
    """Takes the probability that the best candidate fits at all, whatever the others are."""
    return [] if fit >= 0.5 else ["no candidate fits well; the rule may be of an unknown kind"]


def no_drawings(context: np.ndarray, candidates: np.ndarray) -> list[str]:
    """Finds noise and photographs, in which no one tone serves as the paper."""
    parts = {"the context panels": context, "the candidates": candidates}
    warnings = []
    for name, panels in parts.items():
        counts = np.bincount(panels.ravel(), minlength=256)
        if np.convolve(counts, np.ones(2 * _FLAT + 1)).max() < _LEAST_PAPER * panels.size:
            warnings.append(f"{name} do not look like drawings on plain paper")
    return warnings


def _listed(kind: str, places: list[int], names: Sequence[str] | None) -> str:
    """Counts as people do: context panels from 1, and candidates by their `names` or from A."""
    if kind == "candidate" and names:
        return " and ".join(names[x] for x in places)
    labels = [letter_of(x) if kind == "candidate" else str(x + 1) for x in places]
    return f"{kind}{'s' * (len(places) > 1)} {' and '.join(labels)}"
