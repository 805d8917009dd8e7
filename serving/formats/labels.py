"""What a puzzle file says besides its panels: the answer, the category, rules and the layout.

Only a wrong `target` is an error. Any other key that is not understood is left out, and named in
`Puzzle.ignored`, since scoring and training from answers have no need of it.
"""

import unicodedata
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from serving.common.errors import UserError
from serving.formats import rules
from serving.formats.puzzle import Puzzle, file_of, name_fields
from serving.formats.splits import split_of

_BITS = {"pgm": len(rules.PGM_BITS), "raven": len(rules.RAVEN_BITS)}
#: The keys that may hold each family's rules, the most trusted first. DeepMind's README calls
#: PGM's matrix `meta_matrix`, although its files do not.
_RULE_KEYS = {
    "pgm": ("relation_structure_encoded", "meta_matrix", "relation_structure"),
    "raven": ("meta_matrix",),
}
#: RAVEN has 4 rows for each of 2 components, and A-I-RAVEN and I-RAVEN-Mesh have a third.
_MOST_RULES = {"pgm": 4, "raven": 12}
_OPTIONAL_KEYS = ("meta_target", *_RULE_KEYS["pgm"], "structure", "category")


def optional_keys(present: Collection[str]) -> list[str]:
    """Picks the optional keys of a file that are worth loading."""
    keys = [key for key in _OPTIONAL_KEYS if key in present]
    if "relation_structure_encoded" in keys and "relation_structure" in keys:
        keys.remove("relation_structure")  # The words repeat the bits, and are often pickled.
    return keys


def labelled(puzzle: Puzzle, arrays: dict[str, np.ndarray]) -> Puzzle:
    """Adds the labels among `arrays` to a puzzle that has only its panels."""
    family = _family(arrays, puzzle.source)
    kept = {key: arrays[key] for key in ("target", *optional_keys(arrays)) if key in arrays}
    # What each key means, or None if it is not understood.
    rows = {key: _rule_rows(key, kept[key], family) for key in _RULE_KEYS["pgm"] if key in kept}
    if "meta_target" in kept:
        rows["meta_target"] = _bits(kept["meta_target"], 1, _BITS[family]) if family else None
    category = _category(kept["category"]) if "category" in kept else None
    ignored = [key for key, meaning in rows.items() if meaning is None]
    if "category" in kept and category is None:
        ignored.append("category")

    understood = {key: meaning for key, meaning in rows.items() if meaning is not None}
    matrix = next((understood[key] for key in _RULE_KEYS["pgm"] if key in understood), None)
    decode = rules.decode_pgm_rules if family == "pgm" else rules.decode_raven_rules
    rule_bits = understood.get("meta_target", matrix)
    file = Path(file_of(puzzle.source).replace(":", "/"))
    layout = layout_of_structure(kept["structure"]) if "structure" in kept else None
    if layout is None and file.parent.name in rules.RAVEN_LAYOUTS.values():
        layout = file.parent.name
    return replace(
        puzzle,
        answer=index_in(kept, "target", len(puzzle.candidates), "candidates", puzzle.source),
        family=family,
        rules=() if matrix is None else decode(matrix),
        meta_target=None if rule_bits is None else rule_bits.max(axis=0),
        layout=layout,
        labels={key: values for key, values in kept.items() if key not in ignored},
        category=category or None,
        split=split_of(file.name, file.parent.name).name,
        ignored=(*puzzle.ignored, *ignored),
    )


def category_name(text: str) -> str:
    """Spells a category one way, however its accents and spaces were typed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def no_answer(puzzle: Puzzle) -> str:
    """Says what a puzzle without an answer lacks, in the terms of its kind of file."""
    if file_of(puzzle.source).lower().endswith((".npz", ".parquet")):
        return f"{puzzle.source}: has no 'target'"
    return f"{puzzle.source}: has no row in an answer key (answers.tsv)"


def layout_of_structure(structure: np.ndarray) -> str | None:
    """Returns the RAVEN layout that a file's `structure` describes."""
    nodes = (node for node in _strings(structure) if node in rules.RAVEN_LAYOUTS)
    return next((rules.RAVEN_LAYOUTS[node] for node in nodes), None)


def index_in(
    arrays: dict[str, np.ndarray], key: str, count: int, things: str, source: str
) -> int | None:
    """Reads a key that points at one of `count` things, if the file has it."""
    if (index := arrays.get(key)) is None:
        return None
    if index.size != 1 or not _whole_within(index, count - 1):
        value = repr(index.item()) if index.size == 1 else f"of shape {index.shape}"
        raise UserError(
            f"{source}: '{key}' is {value}; expected one whole number from 0 to "
            f"{count - 1}, since there are {count} {things}"
        )
    return int(index.item())


def _category(values: np.ndarray) -> str | None:
    if values.size != 1 or values.dtype.kind not in "SUiu":
        return None
    return category_name(_strings(values)[0])


def _family(arrays: dict[str, np.ndarray], source: str) -> str | None:
    if "relation_structure_encoded" in arrays or "relation_structure" in arrays:
        return "pgm"
    for family, bits in _BITS.items():
        if "meta_matrix" in arrays and arrays["meta_matrix"].shape[-1:] == (bits,):
            return family
    if "structure" in arrays and (
        "Scene" in _strings(arrays["structure"]) or layout_of_structure(arrays["structure"])
    ):
        return "raven"
    for family, bits in _BITS.items():
        if "meta_target" in arrays and arrays["meta_target"].size == bits:
            return family
    prefix = name_fields(source)[0].lower()
    return prefix if prefix in _BITS else None


def _rule_rows(key: str, values: np.ndarray, family: str | None) -> np.ndarray | None:
    """Returns a row of bits for each rule."""
    if family is None or key not in _RULE_KEYS[family]:
        return None
    if key != "relation_structure":
        return _bits(values, _MOST_RULES[family], _BITS[family])
    words = " ".join(_strings(values)).split()
    if len(words) not in (3, 6, 9, 12) or not set(words) <= set(rules.PGM_BITS):
        return None
    return np.array([rules.pgm_meta_target(words[at : at + 3]) for at in range(0, len(words), 3)])


def _bits(values: np.ndarray, most_rows: int, width: int) -> np.ndarray | None:
    fits = values.shape[-1:] == (width,) and 0 < values.size <= most_rows * width
    if not fits or not _whole_within(values, 1):
        return None
    return values.astype(np.uint8).reshape(-1, width)


def _whole_within(values: np.ndarray, greatest: int) -> bool:
    """Whether all are whole numbers from 0 to `greatest`, of whatever numeric type."""
    if values.dtype.kind not in "biuf":
        return False
    return bool(values.min() >= 0 and values.max() <= greatest and not (values % 1).any())


def _strings(values: np.ndarray) -> list[str]:
    items = values.ravel().tolist()
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items]
