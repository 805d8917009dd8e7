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
#: A solver for anyone's puzzles meets kinds that it was not calibrated on, so it must be surer.
_VERY_SURE = 0.9
#: In drawings, at least this share of all pixels is within `_FLAT` grey levels of one tone.
#: Generated puzzles have 0.49 or more, and pieces of a portrait photograph about 0.3.
_LEAST_PAPER = 0.4
#: A pixel is coloured if a channel is so far from their mean, and a panel if this share is.
_COLOURED, _LEAST_COLOURED = 25, 0.001
#: Two hues differ if the cosine between them is below this, which is at about 25 degrees.
_SAME_HUE = 0.9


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


def undecided(
    probabilities: np.ndarray, names: Sequence[str] | None = None, strict: bool = False
) -> list[str]:
    """Says so if the best candidate is hardly ahead of the next, or is not likely enough."""
    best, *others = np.argsort(-probabilities, kind="stable").tolist()
    if others and probabilities[others[0]] >= _NEAR * probabilities[best]:
        return [f"a near tie between {_listed('candidate', sorted([best, others[0]]), names)}"]
    if probabilities[best] < (_VERY_SURE if strict else _SURE):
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


def unseen_colours(panels: np.ndarray) -> list[str]:
    """Says so if a grey model is given RGB panels whose hues differ, since a rule may use them."""
    step = max(panels.shape[1] // 64, 1)
    pixels = panels[:, ::step, ::step].reshape(len(panels), -1, 3).astype(np.float32)
    tints = pixels - pixels.mean(axis=-1, keepdims=True)
    tints -= np.median(tints, axis=(0, 1))  # the paper's
    coloured = np.abs(tints).max(axis=-1, keepdims=True) > _COLOURED
    hues = (tints * coloured).sum(axis=1)[coloured.mean(axis=(1, 2)) > _LEAST_COLOURED]
    hues /= np.linalg.norm(hues, axis=1, keepdims=True) + 1e-6
    differ = (hues @ hues.T < _SAME_HUE).any()
    return ["the panels differ in colour, and this solver sees only greys"] if differ else []


def _listed(kind: str, places: list[int], names: Sequence[str] | None) -> str:
    """Counts as people do: context panels from 1, and candidates by their `names` or from A."""
    if kind == "candidate" and names:
        return " and ".join(names[x] for x in places)
    labels = [letter_of(x) if kind == "candidate" else str(x + 1) for x in places]
    return f"{kind}{'s' * (len(places) > 1)} {' and '.join(labels)}"
