"""How a puzzle task feeds the step, from any source."""

import numpy as np
import pytest
from scipy.special import log_softmax

from serving import UserError
from serving.formats.fitting import to_rgb
from tests.data.augmenting import augmented
from tests.data.stripes import Stripes
from tests.helpers import raven_bytes, write_files
from training.data.fixed_set import FixedSet
from training.data.opening import open_source
from training.data.workers import default_workers
from training.settings import Settings
from training.tasks.puzzles import PuzzleTask
from training.tasks.task import Feeding


def task_of(source=None, model="len", **settings):
    source = source or open_source("raven")
    return PuzzleTask(source, model, "compact", "answers", Settings(**settings))


def rows_of(arrays):
    return [b"".join(x.tobytes() for x in row) for row in zip(*arrays.values(), strict=True)]


@pytest.mark.parametrize(
    "settings, gpu, xla, examples, earlier, expected",
    [
        ({}, False, False, 500, None, (False, 0)),
        ({}, False, True, 500, None, (True, 0)),
        ({}, True, False, 500, None, (False, 0)),
        ({}, True, True, 10**7, None, (True, 1_200_000)),
        ({}, True, True, None, None, (True, 1_200_000)),
        ({}, True, True, 4, None, (True, 18)),
        ({}, True, True, 500, 0, (True, 0)),
        ({}, False, False, 500, 40, (False, 40)),
        ({"train_size": 0}, True, True, 500, None, (True, 0)),
        ({"train_size": 40}, True, True, 500, None, (True, 40)),
        ({"drawing": "host"}, True, True, 500, None, (False, 0)),
        ({"drawing": "device"}, False, False, 500, None, (True, 0)),
    ],
)
def test_the_feeding_follows_the_device(settings, gpu, xla, examples, earlier, expected):
    task = task_of(**settings)
    assert "context" in task.held_out("val", [0]).inputs
    assert task.choose_feeding(gpu, xla, examples, earlier) == Feeding(*expected)
    assert ("context" in task.held_out("val", [0]).inputs) != expected[0]
    assert task.epoch_size == (settings.get("train_size") or 42_000)
    if not all(expected):
        assert task.resident_set() is None


@pytest.mark.parametrize("settings, cached", [({}, False), ({"train_size": 20}, True)])
def test_only_a_set_that_was_asked_for_is_cached(settings, cached, tmp_path, monkeypatch):
    monkeypatch.delenv("KERAS_RELATIONAL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    task = task_of(**settings)
    task.choose_feeding(True, True, 20, None)
    assert len(task.resident_set().membership) == 20 and any(tmp_path.iterdir()) == cached


def test_fresh_scenes_are_the_puzzles_that_the_host_would_draw():
    host, device = task_of(), task_of()
    device.choose_feeding(False, True, None, None)
    pictures, scenes = (x.draw([3, 9], np.random.default_rng(0)) for x in (host, device))
    np.testing.assert_equal(
        {
            name: np.array(x)
            for name, x in device.prepare(scenes.inputs, scenes.labels, None)[0].items()
        },
        pictures.inputs,
    )


@pytest.mark.parametrize("drawing", ["host", "device"])
def test_a_fixed_set_is_all_that_is_drawn_and_measured(drawing):
    task = task_of(train_size=25, drawing=drawing)
    task.choose_feeding(False, False, None, None)
    whole = task.held_out("train", range(task.held_out_size("train")))
    drawn = task.draw(list(range(18)) * 4, np.random.default_rng(0))
    assert drawn.membership.reshape(4, 18, 18).diagonal(axis1=1, axis2=2).all()
    assert len(set(rows_of(whole.inputs))) == 25
    assert set(rows_of(drawn.inputs)) <= set(rows_of(whole.inputs))
    assert len(set(rows_of(drawn.inputs))) > 18
    if drawing == "device":
        np.testing.assert_equal(vars(task.resident_set()), vars(whole))


@pytest.mark.parametrize("size, test_size, measured", [(900, 50, 50), (10**6, 10**5, 20_000)])
def test_training_accuracy_is_measured_on_part_of_a_large_set(size, test_size, measured):
    assert task_of(train_size=size, test_size=test_size).held_out_size("train") == measured


def test_settings_that_cannot_be_honoured_are_refused(tmp_path):
    files = {f"RAVEN_{i}_train.npz": raven_bytes(i) for i in range(3)}
    source = open_source("raven", write_files(tmp_path, files))
    assert task_of(source, train_size=0).choose_feeding(True, True, 500, 0) is None
    with pytest.raises(UserError, match="train_size=50: only a generator"):
        task_of(source, train_size=50)
    for pictures_only in (source, Stripes.open()):
        with pytest.raises(UserError, match=r"drawing=device: .* only as pictures"):
            task_of(pictures_only, drawing="device")
    with pytest.raises(UserError, match=r"train_size=17: is too few .* give 18 or more"):
        task_of(train_size=17)


def test_files_get_every_core(monkeypatch):
    monkeypatch.setattr("training.data.workers.cores", lambda: 2)
    assert (default_workers(files=True), default_workers()) == (2, 0)


def test_resized_puzzles_can_be_a_fixed_set():
    task = task_of(open_source("raven", side=64), train_size=20)
    assert task.choose_feeding(True, True, None, None) == Feeding(False, 20)
    drawn = task.draw([0, 5], np.random.default_rng(0))
    assert drawn.inputs["context"].shape == (2, 8, 64, 64)
    assert set(rows_of(drawn.inputs)) <= set(rows_of(task.held_out("train", range(20)).inputs))


def test_a_family_of_another_shape_gets_workers_and_a_fixed_set():
    assert task_of(Stripes.open()).choose_feeding(True, True, 500, None) == Feeding(False, 0)
    tasks = [task_of(Stripes.open(workers=count), train_size=9) for count in (0, 2)]
    alone, shared = (task.draw([0, 1, 2, 0], np.random.default_rng(0)) for task in tasks)
    np.testing.assert_equal(vars(shared), vars(alone))
    assert alone.inputs["context_count"].tolist() == [3, 5, 5, 3]
    counts = alone.labels["candidate_count"]
    assert (counts.tolist(), counts.dtype) == ([3, 4, 5, 3], np.int32)


def test_random_labels_and_wear_fit_any_shape():
    def drawn(**settings):
        return augmented(task_of(Stripes.open(), "general", **settings), [0, 2] * 30)

    clean, damaged = drawn(), drawn(random_labels="all", wear=1)
    answers = damaged.labels["answers"]
    assert (set(answers[::2]), set(answers[1::2])) == ({0, 1, 2}, {0, 1, 2, 3, 4})
    for name in ("context", "candidates"):
        assert 1 < np.abs(np.int16(damaged.inputs[name]) - clean.inputs[name]).mean() < 40


def test_padding_is_never_the_answer_and_costs_nothing():
    logits = np.array([[1, 2, 9, 9], [1, 2, 3, 0]], np.float32)
    labels = {"answers": np.int32([1, 0]), "candidate_count": np.int32([2, 4])}
    measures = task_of().measure(logits, labels)
    expected = [-log_softmax([1, 2])[1], -log_softmax([1, 2, 3, 0])[0]]
    np.testing.assert_allclose(measures.loss, expected, rtol=1e-5)
    np.testing.assert_array_equal(measures.score, [1, 0])


@pytest.mark.parametrize("rgb", [False, True])
def test_general_sees_colour_only_if_the_batches_have_it(rgb):
    source = open_source("raven", side=80, colour=rgb)
    source.description["colour"] = True
    model = task_of(source, "general").build_model()
    assert model.input["context"].shape[2:] == ((80, 80, 3) if rgb else (80, 80))


def test_models_of_every_side_share_a_cached_set():
    sources = open_source("raven"), open_source("raven", side=80, colour=True)
    assert len({FixedSet(source, 30).folder for source in sources}) == 1


@pytest.mark.parametrize("side", [80, 160])
def test_grey_files_reach_a_colour_model_as_rgb(side, tmp_path):
    files = write_files(tmp_path, {f"RAVEN_{i}_train.npz": raven_bytes(i) for i in range(4)})
    grey, rgb = (open_source("raven", files, side=side, colour=x) for x in (False, True))
    assert rgb.description == {**grey.description, "colour": True}
    for _ in range(2):  # resized puzzles are kept
        expected = {name: to_rgb(x) for name, x in grey.take("train", [0, 1]).inputs.items()}
        np.testing.assert_equal(rgb.take("train", [0, 1]).inputs, expected)


def test_generated_colours_are_not_lost_silently(capsys):
    open_source("drawn", variant="wide", colour=None)
    assert not capsys.readouterr().err
    assert open_source("drawn", variant="wide").take("val", [0]).inputs["context"].ndim == 4
    assert "the colours are turned into greys" in capsys.readouterr().err
