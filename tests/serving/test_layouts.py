"""A gap in any cell, candidates anywhere, and loose files as their authors name them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from benchmarks.cuts import outcome_of, sample
from benchmarks.layouts import FOR_TUNING, Layout, draw_layout
from benchmarks.likeness import are_the_same
from serving import Scorer, UserError
from serving.formats import Puzzle, read_pictures, read_puzzles
from serving.formats.gap import gap_last
from serving.formats.npz import parse_npz
from serving.formats.pictures.empty_cell import Sign, sign_of
from serving.formats.pictures.picture_sets import parse_pictures
from serving.formats.pictures.sheet import parse_sheet
from tests.helpers import write_files
from tests.serving.sheets import boxed, encoded, panels


def saved(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return parse_npz(file.getvalue(), "p.npz")


def numbered(count, gap):
    """Each panel is filled with the number of its cell."""
    cells = np.delete(np.arange(count, dtype=np.uint8), gap)
    context = np.broadcast_to(cells[:, None, None], (count - 1, 8, 8))
    return saved(context=context, candidates=context[-2:], gap=gap)


def rings(count, dashed=False):
    """Rings of rising size, each with a spoke."""
    tiles = []
    for index in range(count):
        draw = ImageDraw.Draw(tile := Image.new("L", (160, 160), 255))
        reach = 40 + 2 * index
        for start in range(0, 360, 15):
            draw.arc((80 - reach,) * 2 + (80 + reach,) * 2, start, start + 15 - 7 * dashed, 0, 3)
        draw.line((80, 80, 80 + reach * (not dashed), 80), 0, 3)
        tiles.append(tile)
    return np.array(tiles)


def read_back(tiles, context, gap, layout):
    sheet = draw_layout(tiles, context, gap, layout, np.random.default_rng(1))
    found = parse_sheet(encoded(sheet.image), "")
    assert found.gap_cell == gap
    assert are_the_same(found, Puzzle(tiles[:context], tiles[context:]))
    return found


@pytest.mark.parametrize(
    "count, gap, order, warned",
    [
        (9, 8, [0, 1, 2, 3, 4, 5, 6, 7], False),
        (9, 0, [8, 7, 6, 5, 4, 3, 2, 1], False),
        (9, 2, [6, 7, 8, 3, 4, 5, 0, 1], False),
        (9, 4, [8, 6, 7, 2, 0, 1, 5, 3], True),
        (9, 3, [8, 7, 6, 2, 1, 0, 5, 4], True),
        (6, 4, [2, 0, 1, 5, 3], True),
        (4, 1, [2, 3, 0], False),
    ],
)
def test_rows_and_columns_move_whole_until_the_gap_is_last(count, gap, order, warned):
    puzzle = numbered(count, gap)
    assert gap_last(puzzle).context[:, 0, 0].tolist() == order
    assert (puzzle.gap_cell, bool(puzzle.warnings)) == (gap, warned)


def test_a_solver_sees_the_gap_last(model):
    scorer, tiles = Scorer.load(model), panels(1)
    moved = scorer.score_puzzle(saved(context=tiles[7::-1], candidates=tiles[8:], gap=0))
    np.testing.assert_array_equal(moved.logits, scorer.score(tiles[:8], tiles[8:]).logits)


@pytest.mark.parametrize("gap", [4, -1, 0.5, "B", [1, 2]])
def test_a_gap_that_is_no_cell_is_refused(gap):
    with pytest.raises(UserError, match=r"'gap' is .* from 0 to 3"):
        saved(context=panels(1)[:3], candidates=panels(1)[8:], gap=gap)


@pytest.mark.parametrize("gap", range(9))
def test_a_gap_in_any_cell_of_a_sheet(gap):
    found = read_back(rings(14), 8, gap, Layout("below", ("frames", "no lines")[gap % 2]))
    middles = np.array([corners for _, corners in found.outlines[:9]]).mean(axis=1)
    assert (np.diff(middles[:, 0].reshape(3, 3)) > 150).all()


@pytest.mark.parametrize("lines", ["frames", "open matrix", "open candidates", "no lines"])
@pytest.mark.parametrize("place", ["above", "left", "two groups", "both sides", "under an analogy"])
def test_candidates_anywhere(place, lines):
    context = 3 if place == "under an analogy" else 8
    found = read_back(rings(context + 8), context, context, Layout(place, lines))
    assert not found.warnings
    if place == "both sides":
        assert found.candidate_names[3:5] == ("row 4, column 1", "row 1, column 2")


def test_dashed_figures_with_no_frames():
    read_back(rings(14, dashed=True), 8, 8, Layout("below", "no lines"))


@pytest.mark.slow
def test_sheets_with_lines_are_cut_rightly_in_every_layout():
    ruled = [x for x in FOR_TUNING if x.lines in ("frames", "tables", "grey page", "dividers")]
    for index, layout in enumerate(ruled):
        drawn = sample(layout, ("clean", "colour", "screenshot")[index % 3], 5, index)
        assert outcome_of(drawn.upload.read(), drawn.drawn) != "wrong", layout


@pytest.mark.parametrize("text", "?!i7PS")
@pytest.mark.parametrize("size", [24, 110])
def test_only_a_question_mark_is_one(text, size):
    panel = Image.new("L", (160, 160), 255)
    ImageDraw.Draw(panel).text((80, 80), text, 90, ImageFont.load_default(size), "mm")
    assert (sign_of(np.asarray(panel)) == Sign.QUESTION_MARK) == (text == "?")


def test_the_empty_one_among_loose_panels_is_the_gap():
    tiles = np.insert(rings(12), 2, 255, axis=0)
    puzzle = parse_pictures([("", encoded(Image.fromarray(x))) for x in tiles], "", context=9)
    assert puzzle.gap == 2
    np.testing.assert_array_equal(puzzle.panels, rings(12))


@pytest.mark.parametrize(
    "names",
    [
        [*(f"item3{x}" for x in "abc"), *(f"item3op{i}" for i in range(1, 9))],
        ["image", *(f"image ({i})" for i in range(1, 16))],
        ["image", *(f"image ({i})" for i in range(2, 17))],
    ],
)
def test_loose_files_as_authors_and_browsers_name_them(tmp_path, names):
    tiles = rings(len(names))
    files = {f"{x}.png": encoded(Image.fromarray(y)) for x, y in zip(names, tiles, strict=True)}
    (puzzle,) = read_puzzles(write_files(tmp_path, files))
    assert len(puzzle.candidates) == 8
    np.testing.assert_array_equal(puzzle.panels, tiles)


def test_a_matrix_of_scattered_shapes_beside_its_choices(tmp_path):
    spots = np.random.default_rng(0).random((13, 4, 4)) < 0.3
    tiles = np.where(np.kron(spots, np.pad(np.ones((20, 20)), 10)), 0, 255).astype(np.uint8)
    tiles[8] = 255
    pictures = {"matrix": np.block([[*tiles[i : i + 3]] for i in (0, 3, 6)])}
    pictures |= {f"choice{i + 1}": tile for i, tile in enumerate(tiles[9:])}
    files = {f"{name}.png": encoded(Image.fromarray(x)) for name, x in pictures.items()}
    (puzzle,) = read_puzzles(write_files(tmp_path, files))
    np.testing.assert_array_equal(puzzle.panels, np.delete(tiles, 8, axis=0))


def test_white_ink_on_nothing_in_a_file_with_no_suffix(tmp_path):
    sheet = Image.new("RGBA", (780, 1020), "white")
    sheet.putalpha(boxed(rings(16)).point(lambda grey: 255 - grey))
    (puzzle,) = read_puzzles(write_files(tmp_path, {"download": encoded(sheet)}) / "download")
    np.testing.assert_array_equal(puzzle.panels, rings(16))


def test_a_puzzle_far_down_a_long_page():
    page = Image.new("L", (800, 14000), 255)
    page.paste(boxed(rings(16)), (0, 9000))
    puzzle = parse_sheet(encoded(page), "")
    np.testing.assert_array_equal(puzzle.panels, rings(16))
    np.testing.assert_allclose(puzzle.outlines[0][1][0], (30, 9040), atol=0.5)


@pytest.mark.parametrize(
    "names, shape",
    [
        *((f"above-{x}.png", (8, 8, 8)) for x in (1, 2, "numbered")),
        *((x, (8, 8, 8)) for x in ("two-groups.png", "both-sides.png", "longpage.png")),
        ("gap-in-the-middle.png", (8, 4, 4)),
        ("gap-at-the-left.png", (8, 5, 3)),
        ("text-options.png", (3, 8, 3)),
        ("sideways.jpg", (3, 6, 3)),
        ("touching-matrix.png touching-candidates.png", (3, 6, 3)),
    ],
)
def test_outside_layouts(reference, names, shape):
    found = read_pictures(*(reference / "awkward-2" / name for name in names.split()))
    assert (len(found.context), len(found.candidates), found.gap_cell) == shape
    assert len(found.warnings) == names.startswith("gap")
    if names.startswith("touching"):
        assert are_the_same(found, read_pictures(reference / "awkward-2" / "printed-4.png"))


@pytest.mark.parametrize("index, capture", [(68, "screenshot"), (363, "photo")])
def test_a_cut_through_bare_figures_is_not_silent(index, capture):
    x = sample(FOR_TUNING[index % len(FOR_TUNING)], capture, 0, index)
    assert outcome_of(x.upload.read(), x.drawn) != "wrong"


def test_a_bare_matrix_alone_is_in_doubt_unless_its_cells_fill_the_picture():
    tiles = np.insert(rings(14), 8, 255, axis=0)
    matrix = np.block([[*tiles[i : i + 3]] for i in (0, 3, 6)])
    row = np.hstack(np.pad(tiles[9:], ((0, 0), (2, 2), (2, 2))))
    for margin in (0, 40):
        pictures = np.pad(matrix, margin, constant_values=255), row
        found = parse_pictures([("", encoded(Image.fromarray(x))) for x in pictures], "")
        assert bool(found.warnings) == bool(margin)
        assert margin or np.array_equal(found.context, tiles[:8])
