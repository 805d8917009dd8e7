"""The pictures of a folder tree or an archive, as puzzles: sheets, or a folder of loose panels.

An archive can only be read in its own order, and its answer key may come last. So a first pass
collects the names and the keys, and a second one reads the pictures.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath, PurePosixPath

from serving.common.errors import UserError
from serving.formats import answer_key
from serving.formats.answer_key import Label
from serving.formats.entry import Entry
from serving.formats.pictures import picture
from serving.formats.pictures.picture_order import are_halves, in_order, mark_of, natural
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

#: A picture's bytes, or why they could not be read.
_Content = bytes | UserError


def is_picture(path: PurePath) -> bool:
    return path.suffix.lower() in picture.suffixes()


def are_sheets(contents: Sequence[_Content], grid: Grid | None) -> bool:
    """Whether one of the first pictures is a whole puzzle, or each needs its own refusal."""
    first = [content for content in contents if isinstance(content, bytes)][:_MOST_SEARCHED]
    if len(contents) == 1 or (grid and len(contents) != 2):
        return True
    if not any(_succeeds(picture.decode, data) for data in first):
        return True
    return any(_succeeds(partial(parse_sheet, grid=grid), data) for data in first)


def _succeeds(read: Callable[[bytes, str], object], data: bytes) -> bool:
    try:
        read(data, "")
    except UserError:
        return False
    return True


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
                labels, missing = answer_key.parse_answer_key(data, source, self._names(prefix))
                self._labels |= {prefix + path: label for path, label in labels.items()}
                strays += missing
        return strays

    def _names(self, prefix: str) -> answer_key.Names:
        paths = (path for paths in self._pictures.values() for path in paths)
        pictures = [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
        folders = [x.removeprefix(prefix) for x in self._pictures if x and x.startswith(prefix)]
        return answer_key.Names(sorted(pictures), folders)

    def _is_one_puzzle(self, folder: str) -> bool:
        return folder in self._labels or answer_key.PROBLEM_ANSWER in self._keys.get(folder, ())

    def _has_key(self, folder: str) -> bool:
        """Whether a key lies among a folder's pictures, or names one of them."""
        return folder in self._keys or any(path in self._labels for path in self._pictures[folder])

    def _holds_sheets(self, folder: str) -> bool:
        """Whether that is sure without a look at the pictures."""
        if self._is_one_puzzle(folder):
            return False
        return len(self._pictures[folder]) > MOST_PICTURES + 1 or self._has_key(folder)

    def _read_pictures(self, listing: Listing) -> Iterator[Entry]:
        """Streams sheets, and holds the pictures of any other folder until it is complete."""
        sheet_folders = set(filter(self._holds_sheets, self._pictures))
        held: dict[str, dict[str, tuple[StoredFile, _Content]]] = defaultdict(dict)
        for file in listing():
            path = plain_name(file.name)
            folder = _folder_of(path)
            if path not in self._pictures.get(folder, ()):
                continue
            if folder in sheet_folders:
                yield self._sheet(file, file.read)
                continue
            held[folder][path] = (file, _content(file))
            if len(held[folder]) == len(self._pictures[folder]):
                files = sorted(held.pop(folder).values(), key=lambda x: natural(x[0].name))
                yield from self._folder_entries(folder, files)

    def _folder_entries(
        self, folder: str, files: list[tuple[StoredFile, _Content]]
    ) -> Iterator[Entry]:
        is_one = self._is_one_puzzle(folder) or are_halves([file.name for file, _ in files])
        if not is_one and are_sheets([x for _, x in files], self._grid):
            for file, content in files:
                yield self._sheet(file, partial(_bytes, content))
            return
        first = files[0][0]
        source = first.source.removesuffix(first.name) + folder if folder else self._root
        name = folder or self._root_name
        key = self._keys.get(folder, {}).get(answer_key.PROBLEM_ANSWER)
        label = self._labels.get(folder)
        parse = partial(_parse_panels, folder, label, key, self._grid)

        def load() -> list[tuple[StoredFile, bytes]]:
            return [(file, _bytes(content)) for file, content in files]

        yield Entry(source, name, load, parse, Split(label.split if label else None))

    def _sheet(self, file: StoredFile, load: Callable[[], bytes]) -> Entry:
        label = self._labels.get(plain_name(file.name))

        def parse(data: bytes, source: str) -> Puzzle:
            return _with_label(parse_sheet(data, source, self._grid), label)

        return Entry(file.source, file.name, load, parse, Split(label.split if label else None))


def _folder_of(path: str) -> str:
    """Returns the folder that a picture counts towards."""
    folder = path.rpartition("/")[0]
    parent, _, name = folder.rpartition("/")
    return parent if name.lower() in _HALVES else folder


def _content(file: StoredFile) -> _Content:
    try:
        return file.read()
    except UserError as error:
        return error


def _bytes(content: _Content) -> bytes:
    if isinstance(content, UserError):
        raise content
    return content


def _parse_panels(
    folder: str,
    label: Label | None,
    problem_answer: Named | None,
    grid: Grid | None,
    files: list[tuple[StoredFile, bytes]],
    source: str,
) -> Puzzle:
    """Makes one puzzle of all the pictures in a folder."""
    # By names such as `3.png`, or `context_3.png` for a picture in the subfolder `context`.
    pictures = {
        plain_name(file.name).removeprefix(folder).lstrip("/").replace("/", "_"): (file.source, x)
        for file, x in files
    }
    if problem_answer is None:
        check_count(len(pictures), source)
        names = list(pictures)
        order = in_order(names, source)
        names, context = [names[index] for index in order.indices], order.context
    else:
        names, context = _course_order(list(pictures), source)
        numbered = answer_key.parse_problem_answer(problem_answer[1], problem_answer[0])
        label = label or numbered
    return _with_label(parse_pictures([pictures[x] for x in names], source, grid, context), label)


def _course_order(names: list[str], source: str) -> tuple[list[str], int]:
    """Returns the panels' names in order, and how many of them are the context.

    Beside a `ProblemAnswer.txt`, the context is A, B, C... and the candidates are 1, 2, 3... The
    sheet that is named after the folder shows the same puzzle, with its candidates in another
    order, so it is not used.
    """
    by_stem = {PurePosixPath(name).stem.upper(): name for name in names}
    by_stem = {stem: name for stem, name in by_stem.items() if re.fullmatch("[A-Z]|[0-9]+", stem)}
    context = sum(stem.isalpha() for stem in by_stem)
    stems = [*map(letter_of, range(context)), *map(str, range(1, len(by_stem) - context + 1))]
    if not context or set(stems) != set(by_stem) or len(names) > len(stems) + 1:
        raise UserError(
            f"{source}: beside ProblemAnswer.txt, name the context panels A, B, C... and the "
            "candidates 1, 2, 3..., with none missing and at most one other picture"
        )
    return [by_stem[stem] for stem in stems], context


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
