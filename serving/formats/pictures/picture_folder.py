"""The pictures of a folder tree or an archive, as puzzles: sheets, or a folder of loose panels.

An archive can only be read in its own order, and its answer key may come last. So a first pass
collects the names and the keys, and a second one reads the pictures.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import PurePath, PurePosixPath

from serving.common.errors import UserError, raise_error
from serving.formats import answer_key
from serving.formats.answer_key import Label
from serving.formats.entry import Entry
from serving.formats.pictures import picture
from serving.formats.pictures.picture_order import Order, are_halves, in_order, mark_of, natural
from serving.formats.pictures.picture_sets import MOST_PICTURES, Named, check_count, parse_pictures
from serving.formats.pictures.sheet import parse_sheet
from serving.formats.pictures.stated_grid import Grid
from serving.formats.puzzle import Puzzle, letter_of
from serving.formats.splits import Split
from serving.formats.stored import Listing, StoredFile, plain_name

#: Subfolders with these names hold the two halves of the puzzle above them.
_HALVES = ("context", "candidates", "choices", "options", "answers")
#: So many of a folder's pictures are searched for a grid before all count as loose panels.
_MOST_SEARCHED = 9


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in picture.suffixes()


def are_sheets(files: Sequence[Callable[[], bytes]], grid: Grid | None) -> bool:
    """Whether one of the first pictures is a whole puzzle, or each needs its own refusal."""
    if len(files) == 1 or (grid and len(files) != 2):
        return True
    has_pictures = False
    for read in files[:_MOST_SEARCHED]:
        with suppress(UserError):
            has_pictures = has_pictures or bool(picture.decode(read(), ""))
            return bool(parse_sheet(read(), "", grid))
    return not has_pictures


class PictureFolders:
    """Collects pictures and answer keys with `add`, and then yields their puzzles.

    Args:
        root: The folder or archive, as messages call it.
        root_name: The name of a puzzle whose panels lie in the root itself.
        grid: Where the panels lie, if that is not to be found from the pictures.
    """

    def __init__(self, root: str, root_name: str, grid: Grid | None) -> None:
        self._root, self._root_name, self._grid = root, root_name, grid
        #: The paths of the pictures in each folder.
        self._pictures: dict[str, set[str]] = defaultdict(set)
        #: The source and the content of each folder's keys, by their names in lower case.
        self._keys: dict[str, dict[str, Named]] = defaultdict(dict)
        #: By the path of a sheet, or of a folder of panels.
        self._labels: dict[str, Label] = {}

    def add(self, file: StoredFile) -> bool:
        """Takes note of a picture or a key. Returns False for any other file."""
        path = plain_name(file.name)
        folder, _, name = path.rpartition("/")
        if answer_key.is_key(name):
            self._keys[folder][name.lower()] = (file.source, file.read())
        elif is_picture(PurePosixPath(name)):
            self._pictures[_folder_of(path)].add(path)
        else:
            return False
        return True

    def entries(
        self, listing: Listing, keyed_only: bool, leave_out: Callable[[str], None]
    ) -> Iterator[Entry]:
        """Yields the puzzles.

        Args:
            listing: The same files that were added.
            keyed_only: Whether to leave out the folders of which no key speaks.
            leave_out: Given the path of each picture or key that is not used.

        Raises:
            UserError: A key is unclear; or, after all puzzles, it names one that is not there.
        """
        strays = self._read_keys(leave_out)
        for folder in list(self._pictures):
            if keyed_only and not self._is_one_puzzle(folder) and not self._has_key(folder):
                for path in sorted(self._pictures.pop(folder)):
                    leave_out(path)
        if self._pictures:
            yield from self._read_pictures(listing)
        if strays:
            more = f", and so do {len(strays) - 1} more lines" if len(strays) > 1 else ""
            raise UserError(f"{strays[0]}{more}; correct the name or remove the line")

    def _read_keys(self, leave_out: Callable[[str], None]) -> list[str]:
        """Fills in the labels, and returns the messages about rows that name nothing."""
        strays = []
        # Sorted, so that the key nearest to a puzzle has the last word, in any archive's order.
        for folder, keys in sorted(self._keys.items()):
            prefix = f"{folder}/" if folder else ""
            tables = [name for name in answer_key.KEY_NAMES if name in keys]
            for name in tables[1:]:
                leave_out(prefix + name)
            if tables:
                source, data = keys[tables[0]]
                pictures = _under(prefix, sorted(chain(*self._pictures.values())))
                names = answer_key.Names(pictures, _under(prefix, self._pictures))
                labels, missing = answer_key.parse_answer_key(data, source, names)
                self._labels |= {prefix + path: label for path, label in labels.items()}
                strays += missing
        return strays

    def _is_one_puzzle(self, folder: str) -> bool:
        return folder in self._labels or answer_key.PROBLEM_ANSWER in self._keys.get(folder, ())

    def _has_key(self, folder: str) -> bool:
        """Whether a key lies among a folder's pictures, or names one of them."""
        return folder in self._keys or any(path in self._labels for path in self._pictures[folder])

    def _read_pictures(self, listing: Listing) -> Iterator[Entry]:
        """Streams what is sure to be sheets, and holds any other folder until it is complete."""
        streamed = {
            folder
            for folder, paths in self._pictures.items()
            if not self._is_one_puzzle(folder)
            and (len(paths) > MOST_PICTURES + 1 or self._has_key(folder))
        }
        held: dict[str, dict[str, StoredFile]] = defaultdict(dict)
        for file in listing():
            folder = _folder_of(path := plain_name(file.name))
            if path not in self._pictures.get(folder, ()):
                continue
            if folder in streamed:
                yield self._sheet(file)
                continue
            held[folder][path] = _in_memory(file)
            if len(held[folder]) == len(self._pictures[folder]):
                files = sorted(held.pop(folder).values(), key=lambda x: natural(x.name))
                is_one = self._is_one_puzzle(folder) or are_halves([x.name for x in files])
                if is_one or not are_sheets([x.read for x in files], self._grid):
                    yield self._panels(folder, files)
                else:
                    yield from map(self._sheet, files)

    def _sheet(self, file: StoredFile) -> Entry:
        label = self._labels.get(plain_name(file.name))

        def parse(data: bytes, source: str) -> Puzzle:
            return _with_label(parse_sheet(data, source, self._grid), label)

        return Entry(file.source, file.name, file.read, parse, Split(label and label.split))

    def _panels(self, folder: str, files: list[StoredFile]) -> Entry:
        """Makes one puzzle of all the pictures in a folder."""
        source = files[0].source.removesuffix(files[0].name) + folder if folder else self._root
        key = self._keys.get(folder, {}).get(answer_key.PROBLEM_ANSWER)
        label = self._labels.get(folder)
        # Such as `3.png`, or `context_3.png` for a picture in the subfolder `context`.
        names = [plain_name(x.name)[len(folder) :].lstrip("/").replace("/", "_") for x in files]

        def parse(pictures: list[Named], source: str) -> Puzzle:
            if not key:
                check_count(len(names), source)
            order = _course_order(names, source) if key else in_order(names, source)
            numbered = answer_key.parse_problem_answer(key[1], key[0]) if key else None
            pictures = [pictures[index] for index in order.indices]
            puzzle = parse_pictures(pictures, source, self._grid, order.context)
            return _with_label(puzzle, label or numbered)

        def load() -> list[Named]:
            return [(file.source, file.read()) for file in files]

        return Entry(source, folder or self._root_name, load, parse, Split(label and label.split))


def _folder_of(path: str) -> str:
    """Returns the folder that a picture counts towards."""
    folder = path.rpartition("/")[0]
    parent, _, name = folder.rpartition("/")
    return parent if name.lower() in _HALVES else folder


def _under(prefix: str, paths: Iterable[str]) -> list[str]:
    return [x.removeprefix(prefix) for x in paths if x and x.startswith(prefix)]


def _in_memory(file: StoredFile) -> StoredFile:
    """Reads a file now, and keeps its bytes or its error until they are asked for."""
    try:
        data = file.read()
    except UserError as error:
        return file._replace(read=partial(raise_error, error))
    return file._replace(read=lambda: data)


def _course_order(names: list[str], source: str) -> Order:
    """Orders the panels of the course CS 7637.

    Beside a `ProblemAnswer.txt`, the context is A, B, C... and the candidates are 1, 2, 3... The
    sheet that is named after the folder shows the same puzzle, with its candidates in another
    order, so it is not used.
    """
    by_stem = {PurePosixPath(name).stem.upper(): at for at, name in enumerate(names)}
    by_stem = {stem: at for stem, at in by_stem.items() if re.fullmatch("[A-Z]|[0-9]+", stem)}
    context = sum(stem.isalpha() for stem in by_stem)
    stems = [*map(letter_of, range(context)), *map(str, range(1, len(by_stem) - context + 1))]
    if not context or set(stems) != set(by_stem) or len(names) > len(stems) + 1:
        raise UserError(
            f"{source}: beside ProblemAnswer.txt, name the context panels A, B, C... and the "
            "candidates 1, 2, 3..., with none missing and at most one other picture"
        )
    return Order([by_stem[stem] for stem in stems], context)


def _with_label(puzzle: Puzzle, label: Label | None) -> Puzzle:
    if label is None:
        return puzzle
    letter, marks = letter_of(label.answer), [*map(mark_of, puzzle.candidate_files)]
    if letter in marks and marks.index(letter) != label.answer:
        raise UserError(
            f"{puzzle.source}: the answer {letter} in {label.origin} could mean "
            f"{puzzle.candidate_files[marks.index(letter)]} or candidate number "
            f"{label.answer + 1}; letter the candidates' files from A"
        )
    if label.answer >= len(puzzle.candidates):
        raise UserError(
            f"{puzzle.source}: shows {len(puzzle.candidates)} candidates, too few for the answer "
            f"{letter} in {label.origin}; correct one of them"
        )
    return replace(puzzle, answer=label.answer, category=label.category)
