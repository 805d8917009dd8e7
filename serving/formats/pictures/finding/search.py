"""Asks the finders for readings, the quickest first, until the best leaves no doubt."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from serving.formats.pictures.empty_cell import Sign, turns_of
from serving.formats.pictures.finding import unruled
from serving.formats.pictures.finding.framed import LEVEL, Lines
from serving.formats.pictures.finding.isolating import sheet_alone, sheets_in
from serving.formats.pictures.finding.ranking import DOUBTFUL, Fault, Reading, best_of
from serving.formats.pictures.finding.straightening import levelled, straightened
from serving.formats.pictures.finding.view import Box, View, Wanted
from serving.formats.pictures.geometry import MIN_SIDE
from serving.formats.pictures.picture import Picture


class Search:
    """Looks for a whole puzzle or one half of it, in the whole picture or within a box.

    Attributes:
        best: The reading with the highest score, if there is one, of exactly one puzzle.
        matrices: The matrices that were met, with or without candidates.
        has_several: Whether the picture shows more than one puzzle.
    """

    def __init__(self, picture: Picture, wanted: Wanted, box: Box = ()) -> None:
        self._wanted, self._box = wanted, box
        self._views: list[View] = []
        best = self._best_in(picture) if min(picture.grey.shape) >= MIN_SIDE else None
        is_upright = best and best.sign == Sign.QUESTION_MARK
        panels = [] if is_upright or box else [x for view in self._views for x in view.panels]
        if turns := [x for panel in panels for x in turns_of(panel)]:
            turned = self._best_in(_turned(picture, max(turns, key=turns.count)))
            if turned and turned.sign == Sign.QUESTION_MARK:
                best = best_of([turned, best] if best else [turned])
        self.matrices = [x for view in self._views for x in view.matrices]
        asking = (x for x in self.matrices if x.sign == Sign.QUESTION_MARK)
        first = best or next(asking, None)
        self.has_several = first is not None and any(_is_another(x, first) for x in self.matrices)
        if best and best.bare == 2 and not best.is_plain:
            self.has_several |= len(sheets_in(picture)) > 1
        self.best = best.refine(best) if best and not self.has_several else None

    def _best_in(self, picture: Picture) -> Reading | None:
        readings: list[Reading] = []
        for batch in self._batches(picture):
            readings += batch
            if batch and (best := best_of(readings)) and best.is_plain:
                return best
        return best_of(readings)

    def _batches(self, picture: Picture) -> unruled.Batches:
        bare = yield from self._by_lines(picture, rough=False)
        if self._wanted == "puzzle" and (sheet := sheet_alone(picture)):
            bare = (yield from self._by_lines(sheet, rough=True)) + bare
        for view in bare:
            if level := levelled(view.picture, view.page.figures):
                yield from unruled.by_blank_space(self._view(level, rough=True))
            yield from unruled.by_blank_space(view)

    def _by_lines(
        self, picture: Picture, rough: bool
    ) -> Generator[list[Reading], None, list[View]]:
        """Searches a picture as it is and straightened. Returns the views that show no frames."""
        given = self._view(picture, rough)
        lines = Lines(given)
        searched = [(given, lines)]
        slant = Fault(DOUBTFUL * (lines.slope >= LEVEL), "the picture is not quite straight", True)
        yield [x.with_faults(slant) for x in _checked(given, lines)]
        is_level = lines.slope == 0 and (lines.are_frames or lines.is_busy)
        if not is_level and (straight := straightened(picture)):
            view = self._view(straight, rough=True)
            turned = Lines(view)
            yield list(_checked(view, turned))
            # Lines within bare figures may have seemed to slant, so the given one is tried too.
            if lines.slope >= LEVEL or turned.are_frames:
                searched.insert(0, (view, turned))
        for view, lines in searched:
            yield from unruled.by_outlines(view, lines.groups)
        return [] if any(lines.are_frames for _, lines in searched) else [given]

    def _view(self, picture: Picture, rough: bool) -> View:
        self._views.append(View(picture, self._wanted, self._box, rough))
        return self._views[-1]


def _checked(view: View, lines: Lines) -> Iterator[Reading]:
    """Where candidates are few or odd, looks for figures that the lines have missed."""
    for x in lines.readings:
        is_usual = not x.candidates or len(x.candidates) == 6 or len(x.candidates) >= 8
        yield x if is_usual else x.with_faults(unruled.strays(x, view.page, view.scale))


def _is_another(matrix: Reading, best: Reading) -> bool:
    """Whether a matrix as good as the best reading's stands apart from all its cells."""
    if len(matrix.matrix) != len(best.matrix) or matrix.sign < best.sign:
        return False
    # Eight candidates in a table of nine look like a matrix, but have no question mark.
    own = best.places[: len(best.matrix) if matrix.sign == Sign.QUESTION_MARK else None]
    distances = abs(matrix.places[:, None] - own).max(axis=2)
    return bool(matrix.side > 0.9 * best.side and distances.min() > 0.6 * best.side)


def _turned(picture: Picture, turns: int) -> Picture:
    """Turns a picture against the clock, by quarters."""
    for _ in range(turns):
        grey = np.ascontiguousarray(np.rot90(picture.grey))
        colour = None if picture.colour is None else np.ascontiguousarray(np.rot90(picture.colour))
        back = np.array([[0, -1, len(grey)], [1, 0, 0], [0, 0, 1]])
        picture = replace(picture, grey=grey, colour=colour, to_given=picture.to_given @ back)
    return picture
