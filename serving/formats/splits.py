"""Whether a user means a puzzle for training, validation or testing."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
}
_FILLER = re.compile("(sets?|data|dataset|split|puzzles|images)$")
_OFFICIAL = re.compile("(?:PGM|RAVEN)_[^_]+_(train|val|test)(?![a-z])")
#: People use these for either of two splits.
_VAGUE = ("eval", "evaluation")
_LIST = re.compile(r"(.+?)[\W_]*(?:list|files|ids|names)?\.(?:txt|csv|tsv|json|lst)")


class Split(NamedTuple):
    """`name` is `"train"`, `"val"`, `"test"` or None. `doubt` says why it cannot be told."""

    name: str | None = None
    doubt: str | None = None


def split_named(text: str) -> str | None:
    """Reads a folder or a cell that is only a split's name, such as `Test set` or `1_val`."""
    letters = _FILLER.sub("", re.sub(r"[\W\d_]", "", text.lower()))
    return "val" if letters == "dev" else _WORDS.get(letters)


def stated_split(value: object, source: str) -> Split:
    """Reads the `split` of an npz file or of a Parquet row. An empty one says nothing."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if value is None or not text.strip():
        return Split()
    if name := split_named(text):
        return Split(name)
    return Split(doubt=f"{source}: its 'split' is {text[:40]!r}; make it train, val or test")


def is_official(path: str) -> bool:
    """Whether a file has a name such as PGM's and RAVEN's, which tells its split."""
    return bool(_OFFICIAL.match(PurePosixPath(path).name))


def is_split_list(path: str) -> bool:
    """Whether a file such as `test.txt` or `val_ids.csv` probably names a split's puzzles."""
    listed = _LIST.fullmatch(PurePosixPath(path.lower()).name)
    return bool(listed and (split_named(listed[1]) or listed[1].endswith(("split", "splits"))))


def split_of(path: str, root: str = "", stated: str | None = None) -> Split:
    """Tells a puzzle's split from its path within a dataset.

    The key, a folder that is named after a split and an official file name must agree. Only
    where all are silent does a word in another name count, as in `shapes_test/` or `test-7.png`.

    Args:
        path: With its folders, at any depth.
        root: The name of the dataset's own folder or archive.
        stated: The split that an answer key, an npz key or a Parquet row gives.
    """
    *folders, name = path.replace("\\", "/").split("/")
    official = _OFFICIAL.match(name)
    claims = {f"the folder {folder}": split_named(folder) for folder in folders}
    claims |= {"its name": official and official[1], "its label": stated}
    if any(claims.values()):
        return _agreed(path, claims)
    if vague := next((folder for folder in folders if folder.lower() in _VAGUE), None):
        return Split(doubt=f"{path}: the folder {vague} could mean val or test; rename it")
    # A dataset in a folder called `training` may still have test puzzles.
    if (of_root := split_named(root.partition(".")[0])) in ("val", "test"):
        return Split(of_root)
    for folder in folders:
        if len(words := _split_words(folder)) == 1:  # `train_test_split` says nothing
            claims[f"the folder {folder}"] = words.popitem()[1]
    claims |= {f"the word {word}": x for word, x in _split_words(PurePosixPath(name).stem).items()}
    return _agreed(path, claims) if any(claims.values()) else Split(of_root)


def _split_words(name: str) -> dict[str, str]:
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return {word: _WORDS[bare] for word in words if (bare := _FILLER.sub("", word)) in _WORDS}


def _agreed(path: str, claims: dict[str, str | None]) -> Split:
    sayers = {split: sayer for sayer, split in claims.items() if split}
    if len(sayers) == 1:
        return Split(*sayers)
    said = ", but ".join(f"{sayer} says {split}" for split, sayer in sayers.items())
    return Split(doubt=f"{path}: {said}; rename one, or move the puzzle")
