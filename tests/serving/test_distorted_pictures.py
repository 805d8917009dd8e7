"""Screenshots, crops, scans and photos give the panels that were drawn, or else a warning."""

import io
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.booklet_styles import BOOKLET_STYLES
from benchmarks.course import problems
from benchmarks.distortions import DISTORTIONS, Upload
from benchmarks.likeness import are_the_same
from benchmarks.pictures import KINDS, drawn_case, generated_cases
from benchmarks.sheet_styles import STYLES, draw_sheet
from serving import Scorer, ShippedScorer, UserError
from serving.formats import Grid, Puzzle, read_puzzles
from serving.formats.pictures.sheet import parse_sheet
from tests.helpers import FIXTURES
from tests.serving.sheets import boxed, encoded, panels, ruled

#: Nothing in these pictures shows where a panel's edge was.
_UNKNOWN_MARGIN = ("padded_panels", "cropped_panels", "bare")


@pytest.fixture(scope="module")
def shipped():
    return ShippedScorer(threads=1)


@cache
def cases(family):
    return list(generated_cases(family, len(STYLES), seed=0))


def tiles_of(puzzle):
    return np.concatenate([puzzle.context, puzzle.candidates])


def moved_ink(found, drawn):
    """The share of the ink that is in another block of 8 x 8 pixels than it was drawn in."""
    one, other = (255 - x.reshape(-1, 20, 8, 20, 8).mean((2, 4)) for x in (found, drawn))
    return abs(one - other).sum() / other.sum()


def odd_panels(count):
    """Bars of no known family, each of another length."""
    tiles = np.full((count, 160, 160), 255, np.uint8)
    for index, tile in enumerate(tiles):
        tile[40:60, 30 : 70 + 4 * index], tile[60:125, 50:68] = 0, 90
    return tiles


def test_the_measure_sees_three_pixels_and_five_percent():
    drawn = tiles_of(cases("pgm")[0].puzzle)
    zoomed = [Image.fromarray(x).resize((160, 160), box=(4, 4, 156, 156)) for x in drawn]
    assert min(moved_ink(x, drawn) for x in (np.roll(drawn, 3, 1), np.array(zoomed))) > 0.2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", ["raven", "pgm"])
def test_every_distortion_is_undone_or_does_no_harm(family, kind, shipped):
    for turn in (0, 3):
        index = (KINDS.index(kind) + turn) % len(STYLES)
        case = cases(family)[index]
        found = case.upload(kind, 0, index).read()
        if case.style == "padded frames" or kind in _UNKNOWN_MARGIN:
            assert shipped.score(found).answer == case.puzzle.answer, case.style
        else:
            assert moved_ink(tiles_of(found), tiles_of(case.puzzle)) < 0.2, case.style


@pytest.mark.parametrize("context, count", [(3, 4), (3, 6), (5, 5), (5, 6), (8, 7)])
@pytest.mark.parametrize("style", ["dividers", "framed", "table", "grey page"])
def test_small_matrices_and_few_candidates(context, count, style):
    count += count % 2 * (style == "dividers")  # One row of them would have no dividers across.
    drawn = odd_panels(context + count)
    sheet = draw_sheet(drawn, style, np.random.default_rng(count), context)
    grid = Grid(sheet.matrix, sheet.candidates, sheet.rows, count // sheet.rows)
    for stated in (None, grid):
        puzzle = parse_sheet(encoded(sheet.image), "", stated)
        assert len(puzzle.context) == context
        np.testing.assert_array_equal(tiles_of(puzzle), drawn)


@pytest.mark.parametrize("kind, doubts", [("photo", 0), ("cropped_panels", 1), ("bare", 0)])
def test_only_a_cut_that_nothing_confirms_gets_a_warning(kind, doubts):
    rng, drawn = np.random.default_rng(1), odd_panels(16)
    sheet = draw_sheet(drawn, "bare" if kind == "bare" else "framed", rng)
    found = DISTORTIONS.get(kind, DISTORTIONS["clean"])(sheet, drawn, rng).read()
    assert ["may be cut" in warning for warning in found.warnings] == [True] * doubts
    assert doubts or are_the_same(found, Puzzle(drawn[:8], drawn[8:]), slack=4)


@pytest.mark.parametrize("style", [*BOOKLET_STYLES, "dividers"])
@pytest.mark.parametrize("index", [1, 13], ids=["textured", "scattered"])
def test_drawn_puzzles_are_read_from_booklets(style, index):
    # With no lines at all, nothing tells where scattered shapes stand in their panels.
    case = drawn_case(2 if (style, index) == ("no lines", 13) else index, style)
    assert are_the_same(case.upload("clean", 0, index).read(), case.puzzle)


@pytest.mark.parametrize(
    "style, kind, index",
    [
        ("boxed matrix", "screenshot", 3),
        ("boxed matrix", "photo", 51),
        ("open matrix", "photo", 38),
        ("tabs", "stated", 4),
        ("tabs", "two_crops", 4),
        ("dividers", "trimmed", 18),
        ("dividers", "two_crops", 66),
        ("dividers", "stated", 42),
    ],
)
def test_puzzles_with_few_lines_are_read_from_pages_photos_and_crops(style, kind, index):
    """Those with dividers have their candidates in one row, so that no lines cross there."""
    case = drawn_case(index, style, seed=11)
    found = case.upload(kind, 11, index).read()
    assert len(found.candidates) == len(case.puzzle.candidates)
    judge = Scorer.load(FIXTURES / "export-general-v1")  # which no later training changes
    assert judge.score_puzzle(found).answer == case.puzzle.answer


def test_a_row_of_candidates_that_the_edge_cuts_through_gets_a_warning():
    sheet = draw_sheet(odd_panels(8), "dividers", np.random.default_rng(0), 3)
    assert sheet.rows == 1 and not parse_sheet(encoded(sheet.image), "").warnings
    left, _, right, _ = sheet.candidates
    cropped = sheet.image.crop((0, 0, right - (right - left) // 10, sheet.image.height))
    assert "edge cuts through" in parse_sheet(encoded(cropped), "").warnings[0]


def test_two_sheets_on_a_dark_page_are_refused():
    sheet = Image.open(io.BytesIO(drawn_case(38, "open matrix").upload("clean", 0, 0).files[0]))
    page = Image.new("L", (2 * sheet.width + 900, sheet.height + 200), 40)
    page.paste(sheet, (100, 100))
    assert len(parse_sheet(encoded(page), "").context) in (3, 5, 8)
    page.paste(sheet, (sheet.width + 800, 100))
    with pytest.raises(UserError, match="found no grid"):
        parse_sheet(encoded(page), "")


def test_likeness_sees_a_frame_a_swap_and_a_panel_out_of_line():
    drawn = drawn_case(1, "").puzzle
    framed, shifted = drawn.candidates.copy(), drawn.candidates.copy()
    framed[:, :3], shifted[0] = 0, np.roll(shifted[0], 6, axis=1)
    for candidates in (framed, shifted, drawn.candidates[::-1], drawn.candidates[:-1]):
        assert not are_the_same(Puzzle(drawn.context, candidates), drawn)


def test_a_square_round_every_candidate_alone_is_no_frame():
    drawn = odd_panels(9)
    drawn[3:, [12, 147], 12:148] = drawn[3:, 12:148, [12, 147]] = 0
    puzzle = Upload([encoded(Image.fromarray(panel)) for panel in drawn], 3).read()
    np.testing.assert_array_equal(puzzle.panels, drawn)


def test_pale_lines_in_a_photo_get_a_warning():
    case = list(generated_cases("pgm", 14, seed=2))[13]
    assert "so pale" in case.upload("photo", 2, 13).read().warnings[-1]


def test_outlines_follow_a_turned_picture():
    page = ImageOps.expand(boxed(panels(1)), 100, 255)
    turned = page.rotate(8, Image.Resampling.BICUBIC, fillcolor=255)
    cos, sin, middle = np.cos(np.radians(8)), np.sin(np.radians(8)), np.array(page.size) / 2
    corners = np.array([(130, 140), (290, 140), (290, 300), (130, 300)]) - middle
    expected = corners @ [[cos, -sin], [sin, cos]] + middle
    np.testing.assert_allclose(parse_sheet(encoded(turned), "").outlines[0][1], expected, atol=2)


def test_a_large_picture_is_stated_and_outlined_in_its_own_pixels():
    data = encoded(ruled(panels(1)).resize((3200, 4100)), "JPEG")
    for grid in (None, Grid((400, 0, 2800, 2400), (0, 2500, 3200, 4100))):
        corners = parse_sheet(data, "", grid).outlines[-1][1]
        np.testing.assert_allclose(corners[::2], [(2400, 3300), (3200, 4100)], atol=8)


def test_tinted_paper_is_no_colour():
    drawn = tiles_of(cases("raven")[0].puzzle)
    tinted = (drawn[..., None] * [0.98, 0.92, 0.78]).round().astype(np.uint8)
    puzzle = Upload([encoded(Image.fromarray(x)) for x in tinted], 8).read()
    assert puzzle.colours is None and abs(tiles_of(puzzle) - drawn.astype(int)).max() <= 3


def test_patterns_are_refused():
    y, x = np.mgrid[:600, :600]
    for white in ((x % 8 > 3) | (y % 8 > 3), (x % 30 > 1) & (y % 30 > 1), (x // 45 + y // 45) % 2):
        with pytest.raises(UserError, match="found no grid"):
            parse_sheet(encoded(Image.fromarray(255 * white.astype(np.uint8))), "")


def test_opencv_is_loaded_only_to_read_a_picture():
    code = "import sys, serving.formats.sources; assert 'cv2' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_awkward_pictures_are_answered_rightly(reference, shipped):
    letters = {"padded-panels": "A", "hand-crop": "A", "trimmed-right.png": "D", "top4.png": "G"}
    letters |= dict.fromkeys(("browser_greypage.jpg", "darkpage.jpg", "scan_rot1.jpg"), "G")
    letters |= {"photo.jpg": "G", "paper-figure.png": "C", "pgm-figure.png": "A"}
    stated = "context=110,0,770,660 candidates=0,680,880,1120"
    inputs = [(name, None, letter) for name, letter in letters.items()]
    inputs += [("no-dividers.png", grid, "C") for grid in (None, stated)]
    for name, grid, letter in inputs:
        (puzzle,) = read_puzzles(reference / "awkward" / name, grid=grid)
        result = shipped.score(puzzle)
        assert "ABCDEFGH"[result.answer] == letter, name
        if not grid and name not in ("trimmed-right.png", "top4.png"):  # which lack a part
            assert not result.warnings, name


def test_the_course_sheets_give_their_loose_panels(reference):
    found = list(problems(reference / "course-matrices.tar.gz"))
    assert len(found) == 48
    for problem in found:
        puzzle, name = problem.sheet.read(), problem.drawn.source
        # Greys are lighter on some sheets than in their loose panels.
        cut, drawn = (np.where(tiles_of(x) < 215, 0, 255) for x in (puzzle, problem.drawn))
        assert moved_ink(cut, drawn) < 0.15, name
        assert are_the_same(puzzle, problem.drawn) and not puzzle.warnings, name
