"""The reasons not to trust an answer."""

import numpy as np

from serving.explanation import Explanation
from serving.formats.puzzle import CONTEXT_PANELS, letter_of

#: The most grey levels that the inside of a blank panel spans, JPEG's noise included.
_FLAT = 8
#: Frames and PGM's corner dot lie within this many pixels of the edge.
_EDGE = 4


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


def unfamiliar(family: str, familiarity: np.ndarray) -> list[str]:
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
            which = _listed(name, foreign)
            warnings.append(f"{which}: unlike any {family.upper()} panel")
    return warnings


def unsolved(explanation: Explanation, answer: int) -> list[str]:
    """Says so if the model's own reasons do not bear out its answer."""
    if not explanation.rules:
        return ["no rule was found"]
    if broken := explanation.broken[answer]:
        return [f"no candidate fits: even the best breaks {', '.join(broken)}"]
    return []


def _listed(name: str, places: list[int]) -> str:
    labels = [f"{x} ({letter_of(x)})" if name == "candidate" else str(x) for x in places]
    plural = "s" if len(places) > 1 else ""
    return f"{name}{plural} {', '.join(labels)}"
