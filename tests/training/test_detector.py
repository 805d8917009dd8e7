"""The picture reader's detector: its training sheets, its training and its file."""

from itertools import product

import numpy as np
import onnx
import pytest

from benchmarks import layouts
from serving import UserError
from serving.formats.pictures.finding import detector
from training.detector import __main__ as command
from training.detector.captures import SIDE, captured
from training.detector.figures import figures
from training.detector.layouts import random_layout
from training.detector.network import targets


@pytest.fixture
def use_file(monkeypatch):
    def use(path):
        monkeypatch.setattr(detector, "FILE", path)
        detector._session.cache_clear()

    yield use
    detector._session.cache_clear()


def test_training_draws_every_layout_but_those_that_are_kept_out():
    rng = np.random.default_rng(0)
    drawn = {random_layout(rng) for _ in range(4000)}
    for place, lines in product(layouts.PLACES, layouts.LINES):
        assert ((place, layouts.LINES[lines]) in drawn) != ((place, lines) in layouts.KEPT_OUT)


def test_the_places_amid_a_cell_point_at_its_middle():
    wanted = targets(np.array([[100, 60, 40, 40, 2, 1], [0] * 6], np.float32), SIDE)
    places = np.argwhere(wanted[..., 1])
    assert places.tolist() == [[y, x] for y in (6, 7, 8) for x in (11, 12, 13)]
    for y, x in places:
        assert wanted[y, x, 2:].tolist() == [96 - 8 * x, 56 - 8 * y, 40, 40, 2, 1]


def test_the_shipped_detector_finds_the_cells_of_new_training_sheets():
    hits = []
    for index in range(24):
        picture, cells = captured(figures(99, index), np.random.default_rng([99, index]))
        seen = detector.detect(picture, 0.5)
        for cell in cells[cells[:, 2] > 0]:
            is_near = abs(seen.middles - cell[:2]).max(axis=1) < 0.15 * cell[3]
            hits.append(cell[4] in seen.roles[is_near].argmax(axis=1))
    assert np.mean(hits) > 0.9


def test_a_newer_detector_is_refused(tmp_path, use_file):
    proto = onnx.load(detector.FILE)
    proto.model_version += 1
    onnx.save(proto, tmp_path / "newer.onnx")
    use_file(tmp_path / "newer.onnx")
    with pytest.raises(UserError, match="newer release"):
        detector.detect(np.zeros((64, 64), np.uint8), 0.5)


@pytest.mark.slow
def test_a_run_resumes_and_its_file_answers_as_the_network_does(tmp_path, use_file, capsys):
    for rounds in "12":
        assert command.main(["--out", str(tmp_path), "--rounds", rounds, "--sheets", "32"]) == 0
    notes = [x[:12] for x in capsys.readouterr().err.splitlines() if x.startswith("round")]
    assert notes == ["round 1 of 1", "round 2 of 2"]
    use_file(tmp_path / detector.FILE.name)
    picture, _ = captured(figures(0, 0), np.random.default_rng(0))
    features = detector.features(picture[:160])[None]
    expected = command.train(tmp_path, 2, 32, 0, "float32").predict(features, verbose=0)
    (found,) = detector._session().run(None, {"features": features})
    assert expected.any(), "the last layer starts at zero"
    np.testing.assert_allclose(found, expected, atol=0.01 * np.ptp(expected))
