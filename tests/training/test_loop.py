"""The loop, on a task that is no puzzle."""

import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from serving import UserError
from tests.helpers import FIXTURES
from tests.training.toy import ToyTask, toy_config, toy_trainer, train
from training.common.writing import locked
from training.loop.optimization import learning_rate
from training.loop.run import run
from training.loop.tally import fit_temperature
from training.runs import checkpoint
from training.runs.run_folder import RunFolder
from training.runs.weights import restore_model
from training.settings import Settings


@pytest.mark.parametrize("excess, fitted", [(0.7, 0.7), (2.5, 2.5), (100, 4)])
def test_the_temperature_undoes_overconfidence(excess, fitted):
    rng = np.random.default_rng(0)
    logits = rng.normal(scale=2, size=(5000, 8))
    answers = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(excess * logits, answers) == pytest.approx(fitted, rel=0.06)


def test_a_few_right_answers_make_no_model_surer():
    logits, answers = np.tile([1.0, 0], (300, 1)), np.zeros(300, int)
    assert fit_temperature(logits, answers) == 0.5
    assert fit_temperature(logits[:6], answers[:6]) == 1


class Misled(ToyTask):
    """Learns for 10 steps, and is then taught the opposite."""

    def draw(self, categories, rng):
        batch = super().draw(categories, rng)
        return (
            batch if len(self.drawn) <= 10 else replace(batch, labels={"y": 1 - batch.labels["y"]})
        )


def test_the_best_weights_are_tested_and_kept_and_training_goes_on_from_the_last(tmp_path):
    folder, config = RunFolder(tmp_path), toy_config({"keep": "best"}, steps=60)
    results = run(Misled(), config, folder, export=False)
    stored = checkpoint.load_newest(folder.checkpoints)
    scores = {x["step"]: x["val_accuracy"] for x in stored.history}
    assert results["val_accuracy"] == max(scores.values()) == scores[results["kept_step"]]
    assert scores[60] < 0.3 and results["test_accuracy"] > scores[60] + 0.2
    at_the_time = train(Misled(), toy_config({"keep": "last"}, steps=60))
    np.testing.assert_allclose(stored.model[0], at_the_time.checkpoint().model[0], atol=1e-6)
    np.testing.assert_array_equal(restore_model(stored).get_weights()[0], stored.best.model[0])


def test_training_that_only_harms_keeps_the_first_weights():
    task = Misled()
    task.drawn += [None] * 10
    first = toy_trainer(task, toy_config()).checkpoint().model
    best = train(task, toy_config({"keep": "best"})).best
    assert best.step == 0
    np.testing.assert_array_equal(best.model[0], first[0])


def test_a_checkpoint_of_version_3_resumes_with_its_best_weights():
    """It was saved at the end of `Misled`'s 60 steps."""
    stored = checkpoint.load_newest(FIXTURES / "checkpoint-v3")
    task = Misled()
    task.drawn += [None] * 10
    resumed = train(task, toy_config({"keep": "best"}, steps=65), stored)
    assert resumed.step == 65 and 0 < resumed.best.step < 60
    np.testing.assert_array_equal(resumed.best.model[0], stored.kept[0])


def test_evaluation_counts_each_example_once_despite_padding():
    task = ToyTask()
    trainer = train(task, toy_config(steps=2))
    batch, tally = task.held_out("test", range(203)), trainer.evaluate("test")
    right = (trainer.model(batch.inputs).numpy()[:, 0] > 0) == batch.labels["y"]
    assert (tally.count, tally.counts.tolist()) == (203, [51, 51, 51, 50])
    np.testing.assert_allclose(tally.by_category.score, [right[i::4].mean() for i in range(4)])


def test_a_run_resumed_in_mid_lesson_ends_exactly_as_an_unbroken_one(tmp_path):
    """With dropout, momentum and a teacher that has begun to learn."""
    task, config = (
        ToyTask(dropout=0.3),
        toy_config({"teacher": "paper"}, curriculum="ddpg", steps=65),
    )
    broken = toy_trainer(task, config)
    next(_ for _ in broken.train() if broken.step == 52)
    checkpoint.save(tmp_path, broken.checkpoint())
    resumed = toy_trainer(task, config, checkpoint.load_newest(tmp_path))
    list(resumed.train())
    found, expected = resumed.checkpoint(), train(task, config).checkpoint()
    assert "teacher_critic_loss" in broken.history[-1]
    for name in ("model", "optimizer", "curriculum"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert [r | {"seconds": 0} for r in found.history] == [
        r | {"seconds": 0} for r in expected.history
    ]


def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, capsys):
    saved = train(ToyTask(), toy_config(steps=1)).checkpoint()
    for step in (1, 2, 3):
        checkpoint.save(tmp_path, replace(saved, step=step))
    older, newer = sorted(tmp_path.iterdir())
    newer.write_bytes(newer.read_bytes()[:500])
    assert checkpoint.load_newest(tmp_path).step == 2
    assert f"{newer}: passed over" in capsys.readouterr().err
    older.write_bytes(b"")
    with pytest.raises(UserError, match="every checkpoint is damaged"):
        checkpoint.load_newest(tmp_path)


def test_minutes_end_a_run():
    trainer = train(ToyTask(), toy_config(steps=None, minutes=0.01))
    assert trainer.seconds >= 0.6 and trainer.history[-1]["step"] == trainer.step
    assert all(record["seconds"] <= 0.6 for record in trainer.history[:-1])


@pytest.mark.parametrize(
    "schedule, rates",
    [("cooldown", [1, 1, 0.5]), ("constant", [1, 1, 1]), ("staircase", [1, 0.2, 0.04])],
)
def test_schedules(schedule, rates):
    settings = Settings(learning_rate=1, schedule=schedule)
    points = [(0, 9.9), (0.7, 10), (0.85, 25)]
    assert [learning_rate(settings, *point) for point in points] == pytest.approx(rates)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run that was lengthened from 10 steps to 22."""
    folder = RunFolder(tmp_path_factory.mktemp("toy"))
    for steps in (10, 22):
        run(ToyTask(), toy_config(steps=steps), folder)
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.path.rglob("[!.]*") if path.is_file()}


def test_the_logs_hold_each_lesson_once(finished):
    records = [json.loads(line) for line in finished.metrics.read_text().splitlines()]
    assert [record["step"] for record in records] == [5, 10, 15, 20, 22]
    events = EventAccumulator(str(finished.tensorboard), {"tensors": 0}).Reload()
    assert [event.step for event in events.Tensors("val_accuracy")] == [5, 10, 15, 20, 22]
    assert "mixture/a" in events.Tags()["tensors"]


def card_of(export):
    return json.loads((export / "card.json").read_text())


def test_a_longer_run_adds_a_version_and_the_same_run_adds_none(finished):
    run(ToyTask(), toy_config(steps=22), finished)
    steps = {x.name: card_of(x)["results"]["steps"] for x in finished.exports.iterdir()}
    assert steps == {"1": 10, "2": 22}


def test_the_report_shows_names_as_text(finished):
    tags, text, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), text.append
    parser.feed(finished.report.read_text())
    assert tags.count("img") == 2 and tags.count("meter") == 4 and not {"script", "b"} & set(tags)
    assert {"<script>c</script>", "<b>points</b>"} <= set(text)


def test_other_settings_and_a_second_process_are_refused(finished):
    before = contents(finished)
    with pytest.raises(UserError, match="seed is 0 there and 1 here"):
        run(ToyTask(), toy_config(seed=1), finished)
    with locked(finished.path), pytest.raises(UserError, match="in use"):
        run(ToyTask(), toy_config(), finished)
    assert contents(finished) == before


def test_a_finished_run_keeps_its_record_and_mends_its_export(finished, capsys):
    kept = {
        path: path.read_bytes() for path in (finished.config, finished.results, finished.metrics)
    }
    damaged = finished.newest_export
    (damaged / "model.onnx").write_text("{")
    run(ToyTask(), toy_config(steps=3, xla="on", command="later"), finished)
    assert "nothing is left to train" in capsys.readouterr().err
    assert kept == {path: path.read_bytes() for path in kept}
    assert finished.newest_export != damaged and card_of(finished.newest_export)["command"] == "toy"


def test_a_model_without_its_checkpoints_is_not_trained_over(finished, tmp_path):
    copy = shutil.copytree(finished.path, tmp_path / "copy", ignore=lambda *_: ["checkpoints"])
    with pytest.raises(UserError, match="holds a trained model but no checkpoint"):
        run(ToyTask(), toy_config(), RunFolder(copy))


def test_a_run_stopped_in_its_first_lesson_can_be_ended_there(tmp_path):
    folder, trainer = RunFolder(tmp_path), toy_trainer(ToyTask(), toy_config())
    next(trainer.train())
    folder.write_config(toy_config())
    checkpoint.save(folder.checkpoints, trainer.checkpoint())
    assert run(ToyTask(), toy_config(steps=1), folder)["steps"] == 1
    assert json.loads(folder.metrics.read_text())["step"] == 1 and folder.report.exists()


def test_a_nan_loss_keeps_the_last_checkpoint(finished):
    class Poisoned(ToyTask):
        def measure(self, outputs, labels):
            return super().measure(outputs * np.nan, labels)

    before = contents(finished)
    with pytest.raises(UserError, match="loss became NaN or infinite at step 23"):
        run(Poisoned(), toy_config(steps=30), finished)
    after = contents(finished)
    assert all(after[path] == before[path] for path in before if path.suffix in (".npz", ".onnx"))
