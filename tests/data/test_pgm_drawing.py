from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.pgm_atlas import draw_panel
from serving.formats import read_npz
from training.data.pgm import PgmGenerator, Scene, draw, find_rules, fitting_candidates

NO_SHAPES, NO_LINES = np.full((9, 3), -1), np.full(6, -1)


@pytest.mark.parametrize("index", range(3))
def test_sprites_give_what_matplotlib_draws_directly(index):
    scene = PgmGenerator(distraction=1).scene("test", index)
    direct = np.array([draw_panel(*panel) for panel in zip(scene.shapes, scene.lines, strict=True)])
    difference = np.abs(draw(scene.shapes, scene.lines).astype(int) - direct)
    difference[:, 159, 0] = 0
    assert difference.max() <= 4


def test_a_blank_panel_is_white_but_for_the_corner_dot():
    panel = draw(NO_SHAPES, NO_LINES)
    assert np.argwhere(panel != 255).tolist() == [[159, 0]] and panel[159, 0] == 44


def test_the_greys_are_pgms():
    fills = [draw(np.full((9, 3), (0, 5, color)), NO_LINES)[40, 120] for color in range(10)]
    assert fills == [23, 46, 69, 93, 116, 139, 162, 186, 209, 232]
    strokes = [draw(NO_SHAPES, np.full(6, color))[80, 20] for color in range(10)]
    assert strokes == [0, 26, 51, 77, 102, 128, 153, 179, 204, 230]


def closest(error, shape_colors):
    """Finds the panel of one line and up to nine shapes with the least `error`."""
    lines = np.array([np.where(np.arange(6) == k, c, -1) for k in range(6) for c in range(10)])
    options = np.array([(-1, -1, -1), *product(range(7), range(10), shape_colors)])
    shapes = NO_SHAPES
    line = lines[error(draw(np.tile(shapes, (60, 1, 1)), lines)).argmin()]
    for slot in range(9):
        trials = np.tile(shapes, (len(options), 1, 1))
        trials[:, slot] = options
        shapes = trials[error(draw(trials, np.tile(line, (len(options), 1)))).argmin()]
    return shapes, lines[error(draw(np.tile(shapes, (60, 1, 1)), lines)).argmin()]


def test_real_pgm_pixels_are_reproduced(reference):
    """The samples are 112 unblurred pixels a side. Five had their contrast stretched."""
    columns = ((np.arange(112) + 0.5) * 160 / 112).astype(int)
    types = set()
    with np.load(reference / "pgm-raw-samples.npz") as samples:
        for number in sorted(set(range(16)) - {2, 6, 9, 14, 15}):
            real = samples[f"panel_{number:02}"].astype(np.int16)

            def difference(panels, real=real):
                return np.abs(panels[..., columns[112 - len(real) :], :][..., columns] - real)

            shapes, line = closest(lambda panels: difference(panels).sum(axis=(1, 2)), [0])
            assert difference(draw(shapes, line)).max() <= 3
            types.update(shapes[:, 0].tolist())
    assert types >= set(range(7))


def test_a_published_puzzle_is_read_back_and_solved_by_the_checker(reference):
    """Matching our drawings to its blurred panels recovers its rule and its answer."""
    puzzle = read_npz(reference / "pgm-published/PGM_neutral_train_2.npz")
    found = []
    for real in (*puzzle.context, *puzzle.candidates):
        shapes, line = closest(
            lambda p, real=real: np.abs(p.astype(np.int16) - real).sum(axis=(1, 2)), [0]
        )
        # Resampling moved edges by up to two pixels, but made no grey that ours lacks nearby.
        nearby = sliding_window_view(np.pad(draw(shapes, line), 2, "edge"), (5, 5)).astype(int)
        inside = (nearby.min(axis=(2, 3)) - 30 <= real) & (real <= nearby.max(axis=(2, 3)) + 30)
        assert inside.mean() > 0.999
        found.append((shapes, line))
    scene = Scene(*map(np.array, zip(*found, strict=True)), rules=(), answer=-1)
    assert tuple(rule.name for rule in find_rules(scene)) == puzzle.rules
    assert fitting_candidates(scene) == [puzzle.answer]
