"""Puzzles from several pictures, and from a stated grid."""

import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from serving import Scorer, UserError
from serving.formats import Grid, read_pictures, read_puzzles
from serving.formats.pictures import picture
from serving.formats.pictures.picture_order import in_order, mark_of
from serving.formats.pictures.picture_sets import parse_pictures
from serving.formats.puzzle import letter_of
from tests.helpers import assert_one_line, write_files
from tests.serving.sheets import (
    boxed,
    encoded,
    halves,
    lettered,
    misplacement,
    panels,
    plotted,
    ruled,
)

BARE = "context=30,40,542,552 candidates=30,620,718,956 side=160"


def tiles_of(puzzle):
    return np.concatenate([puzzle.context, puzzle.candidates])


def parsed(*files, grid=None):
    return tiles_of(parse_pictures([("file", data) for data in files], "source", grid))


@pytest.mark.parametrize(
    "make, at",
    [
        (ruled, 490),
        (lettered, 670),
        (boxed, 590),
        (plotted, 590),
        (lambda x: boxed(x, 200, 0), 590),
    ],
)
@pytest.mark.parametrize("scales", [(1, 1), (1.5, 0.6)])
def test_two_pictures_at_their_own_scales_in_either_order(make, at, scales):
    parts = zip(halves(make(panels(2)), at), scales, strict=True)
    context, candidates = (encoded(part, "JPEG", scale) for part, scale in parts)
    assert misplacement(parsed(context, candidates), panels(2)) < 1.5
    np.testing.assert_array_equal(parsed(candidates, context), parsed(context, candidates))


@pytest.mark.parametrize("rows, columns", [(1, 8), (2, 3), (4, 2), (3, 4)])
def test_a_table_of_candidates_in_any_shape(rows, columns):
    tiles = np.concatenate([panels(0), panels(1)])[: 8 + rows * columns]
    framed = np.pad(tiles[8:], ((0, 0), (2, 0), (2, 0))).reshape(rows, columns, 162, 162)
    table = Image.fromarray(np.pad(np.block(list(map(list, framed))), (0, 2)))
    found = parsed(encoded(halves(boxed(panels(0)))[0]), encoded(table))
    np.testing.assert_array_equal(found, tiles)


def test_a_stated_grid_cuts_what_has_no_frames_or_has_dividers_over_it():
    tiles = panels(1)
    np.testing.assert_array_equal(parsed(encoded(boxed(tiles, frame=0)), grid=BARE), tiles)
    found = parsed(
        encoded(ruled(tiles)), grid="Context = 80, 0, 560, 480; candidates=0,500,640,820 count=7"
    )
    assert abs(found - tiles[:15].astype(int)).mean() < 0.2
    pair = (np.block([[*tiles[i : i + 3]] for i in (0, 3, 6)]), np.hstack(tiles[8:]))
    found = parsed(*(encoded(Image.fromarray(x)) for x in pair), grid=Grid(rows=1, columns=8))
    np.testing.assert_array_equal(found, tiles)


def test_a_stated_side_is_exact_whatever_lines_lie_within_it():
    tiles = panels(1).copy()
    tiles[:, [3, 156], 3:157] = tiles[:, 3:157, [3, 156]] = 0
    found = parsed(encoded(boxed(tiles, frame=0)), grid=BARE)
    np.testing.assert_array_equal(found[:, 6:-6, 6:-6], tiles[:, 6:-6, 6:-6])


@pytest.mark.parametrize(
    "grid, cause",
    [
        (f"{BARE} matrix=3,2", "matrix must be"),
        ("rows=2", "needs both boxes"),
        ("context=1,2,3", "cannot read 'context=1,2,3'"),
        (f"{BARE} side=9", "cannot read 'side=9'"),
        (f"{BARE} rows=0", "from 1 to 64"),
        (f"{BARE} count=9", "count no more"),
        (f"{BARE} columns=5", "no room for 2 x 5"),
        ("context=0,0,900,900 candidates=0,0,9,9", "not within the picture's 780 x 1020"),
        ("context=0,0,600,300 candidates=0,0,9,9 matrix=3,3", "panels of 200 x 100"),
    ],
)
def test_a_grid_that_cannot_be_is_refused(grid, cause):
    with pytest.raises(UserError, match=cause):
        parsed(encoded(boxed(panels(1), frame=0)), grid=grid)


@pytest.mark.parametrize(
    "names",
    [
        [f"{i}.png" for i in range(1, 17)],
        [*(f"{i}.png" for i in range(1, 9)), *(f"opt{x}.png" for x in "ABCDEFGH")],
        [*(f"context{i}.png" for i in range(1, 9)), *(f"choice{i}.png" for i in range(9, 17))],
        [f"{kind}/{i}.png" for kind in ("context", "answers") for i in range(1, 9)],
        [*(f"q{i}.png" for i in range(8)), *(f"{x}.png" for x in "ABCDEFGH")],
        [f"Panel {i}.PNG" if i % 2 else f"panel {i}.webp" for i in range(16)],
        [f"{kind}_{i}.png" for kind in ("context", "candidate") for i in range(8)],
        [f"{kind}{i}.png" for kind in ("q", "answer") for i in range(8)],
        [f"{i + (i > 7)}{'_answer' * (i == 10)}.png" for i in range(16)],
        [*(f"r{i // 3}c{i % 3}.png" for i in range(8)), *(f"option {x}.png" for x in "ABCDEFGH")],
    ],
)
def test_a_folder_of_panels_is_one_puzzle(tmp_path, names):
    files = dict(zip(names, (encoded(Image.fromarray(x)) for x in panels(3)), strict=True))
    (puzzle,) = read_puzzles(write_files(tmp_path, {**files, "._1.png": b"", "notes.txt": b""}))
    np.testing.assert_array_equal(tiles_of(puzzle), panels(3))
    np.testing.assert_array_equal(
        tiles_of(read_pictures(*(tmp_path / x for x in names))), panels(3)
    )


def numbered(*series):
    return [f"{name}{i}" for name, count in series for i in range(count)]


@pytest.mark.parametrize(
    "names, cause",
    [
        (numbered(("x", 8), ("a", 8)), "a# and x# do not say which are the context"),
        ([*numbered(("q", 8)), *"ABCEFGH"], "the panel after c is missing"),
        (numbered(("context", 7), ("choice", 8)), "do not say which"),
        ([*numbered(("context", 8), ("choice", 8)), "answer"], "keep only the panels"),
        ([*numbered(("q", 8)), *"ABEFGH"], "the panel after b is missing"),
        ([*numbered(("q", 8)), *"BCDEFGH"], "the panel before b is missing"),
        ([*numbered(("q", 8)), *numbered(("choice", 9))[3:]], "the panel before choice3 is"),
        (numbered(("", 11)), "does not say how many are the matrix"),
        (numbered(("", 17))[2:], "the panel before 2 is missing"),
        ([*numbered(("q", 8)), *"ABCD", "d"], "has both"),
        ([*"12345678ABCDEFGH"], "either a to h or 1 to 8 could be the matrix"),
        ([*"123ABCDE"], "either a to e or 1 to 3 could be the matrix"),
        ([x for x in numbered(("", 16)) if x != "3"], "the panel after 2 is missing"),
        (numbered(("context", 9), ("choice", 6)), "ninth context panel is not empty"),
    ],
)
def test_names_that_leave_the_order_open_are_refused(tmp_path, names, cause):
    tile = encoded(Image.fromarray(panels(3)[0]))
    with pytest.raises(UserError, match=cause):
        list(read_puzzles(write_files(tmp_path, {f"{name}.png": tile for name in names})))


def test_panels_may_be_scaled_and_framed_and_the_empty_cell_may_be_among_them():
    tiles = [*panels(3)[:8], np.full((160, 160), 255, np.uint8), *panels(3)[8:]]
    files = [encoded(ImageOps.expand(Image.fromarray(x), 3), "JPEG", 1.7) for x in tiles]
    assert misplacement(parsed(*files), panels(3)) < 1.2


@pytest.mark.parametrize("count, candidates", [(3, 2), (3, 6), (5, 4), (8, 64)])
def test_oblong_coloured_panels_of_any_matrix(count, candidates):
    image = Image.new("RGB", (80, 40), "white")
    image.paste("red", (30, 10, 50, 30))
    puzzle = parse_pictures([("file", encoded(image))] * (count + candidates), "", context=count)
    assert (len(puzzle.context), len(puzzle.candidates)) == (count, candidates)
    expected = np.zeros((160, 160), bool)
    expected[60:100, 60:100] = True
    np.testing.assert_array_equal(puzzle.colours[-1, ..., 1] < 128, expected)
    np.testing.assert_array_equal(puzzle.context[0] < 165, expected)
    indices = [outline and outline[0] for outline in puzzle.outlines]
    assert indices == [*range(count), None, *range(count, count + candidates)]


def test_outlines_say_where_the_panels_were():
    puzzle = parse_pictures([("file", encoded(boxed(panels(1)).convert("RGB")))], "")
    assert puzzle.colours is None and len(puzzle.outlines) == 17
    for index, (x, y) in {0: (30, 40), 8: (382, 392), 16: (558, 796)}.items():
        corners = [(x, y), (x + 160, y), (x + 160, y + 160), (x, y + 160)]
        np.testing.assert_allclose(puzzle.outlines[index][1], corners, atol=0.5)


def test_pictures_that_make_no_puzzle_are_refused(monkeypatch):
    tile, wide = (encoded(Image.new("L", size, 255)) for size in ((160, 160), (200, 100)))
    for files, cause in [
        ([tile] * 5, "5 pictures make no puzzle"),
        ([tile] * 15 + [wide], "is 200 x 100 pixels"),
        ([tile] * 2, "found no grid of a matrix"),
        ([encoded(halves(boxed(panels(0)))[0]), tile], "found no grid of candidates"),
    ]:
        with pytest.raises(UserError, match=cause):
            parsed(*files)
    monkeypatch.setattr(picture, "MAX_PIXELS", 10 * 160**2)
    with pytest.raises(UserError, match="the puzzle's pictures have over"):
        parsed(*[tile] * 16)


def test_score_takes_pictures_in_every_way(model, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sheet = boxed(panels(1))
    context, candidates = map(encoded, halves(sheet))
    files = {"pair/context.png": context, "pair/candidates.png": candidates}
    files |= {f"sheets/{i}.png": encoded(sheet) for i in (2, 10)}
    write_files(tmp_path, files | {"bare.png": encoded(boxed(panels(1), frame=0))})
    score, lines = ("score", "--model", model, "--json"), []
    for arguments in [
        ("pair", "sheets"),
        ("pair/context.png", "pair/candidates.png"),
        ("pair/context.png", "--candidates", "pair/candidates.png"),
        ("sheets/2.png", "sheets/10.png"),
        ("bare.png", "--grid", BARE),
    ]:
        lines += map(json.loads, command(*score, *arguments).stdout.splitlines())
    assert [line["source"] for line in lines[:3]] == ["pair", "sheets/2.png", "sheets/10.png"]
    assert [line["probabilities"] for line in lines] == [lines[0]["probabilities"]] * 8
    assert_one_line(command(*score, "pair/context.png"), "state the grid")


@pytest.mark.parametrize("context, candidates", [("123", "ABCDEF"), ("ABC", "123456")])
def test_the_series_that_has_the_length_of_a_matrix_is_the_context(context, candidates):
    names = sorted(f"{x}.png" for x in context + candidates)
    indices, count = in_order(names, "")
    assert ("".join(names[i][0] for i in indices), count) == (context + candidates, 3)


def test_letters_go_on_past_z():
    names = [*numbered(("q", 3)), *map(letter_of, range(64))]
    assert in_order(names[::-1], "") == (list(range(67))[::-1], 3)


def test_an_answer_is_named_as_the_user_knows_it(model, tmp_path, command):
    names = [*numbered(("context", 8)), *(f"choice-{i}" for i in range(1, 9))]
    tiles = (encoded(Image.fromarray(x)) for x in panels(1))
    files = {f"p/{name}.png": tile for name, tile in zip(names, tiles, strict=True)}
    write_files(tmp_path, files | {"sheet.png": encoded(boxed(panels(1)))})
    index = int(Scorer.load(model).score(panels(1)[:8], panels(1)[8:]).answer)
    place = f"row {index // 4 + 1}, column {index % 4 + 1}"
    for path, name in {"p": f"choice-{index + 1}.png", "sheet.png": place}.items():
        done = command("score", tmp_path / path, "--model", model)
        assert f": answer {name} (" in done.stdout
        assert name in done.stderr.partition("a near tie between")[2]


def test_a_keys_letter_that_could_mean_two_files_is_refused(tmp_path):
    tile = encoded(Image.fromarray(panels(3)[0]))
    names = [*(f"context-{x}" for x in "ABC"), *(f"candidate-{x}" for x in "DEFGH")]
    write_files(tmp_path, {f"p/{x}.png": tile for x in names} | {"answers.tsv": b"p\tD"})
    with pytest.raises(UserError, match=r"could mean candidate-D\.png or candidate number 4"):
        list(read_puzzles(tmp_path))


@pytest.mark.parametrize("name, mark", [("1option.png", "1"), ("c_3.png", "3"), ("opB.png", "B")])
def test_a_file_is_marked_by_its_number_or_its_letter(name, mark):
    assert mark_of(name) == mark


def test_uneven_crops_of_the_candidates_take_the_scale_of_the_context():
    crops = [x[2:-2, 2 : -2 - i % 2 * 4] for i, x in enumerate(panels(1)[8:])]
    found = parsed(*(encoded(Image.fromarray(x)) for x in (*panels(1)[:8], *crops)))
    np.testing.assert_array_equal(found[8, 4:-4, 4:-4], panels(1)[8, 4:-4, 4:-4])
