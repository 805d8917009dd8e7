"""Two workers on loopback, each in a folder of its own as on two machines."""

import json
import signal

import numpy as np
import pytest

from serving import UserError
from tests.training.processes import Process, assert_same_run, newest, start, tf_configs
from tests.training.toy import ToyTask, toy_config, train
from training import sets
from training.loop.multi_worker import communication_options
from training.loop.team import read_cluster

STRICT = "tests.training.toy:Strict"
TWO = {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}


def tf_config(cluster=TWO, job="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


def pair(folder, *flags, own=({}, {}), **options):
    """Starts the chief and the other worker. `own` has the options that only one of them gets."""
    folder.mkdir(exist_ok=True)
    flags = ("--strategy", "multi-worker", *flags)
    return [
        Process(folder / name, *flags, tf_config=config, **options, **extra)
        for name, config, extra in zip(("chief", "other"), tf_configs(), own, strict=True)
    ]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "is not set"),
        ("{worker: 1}", "is not JSON"),
        ("[]", "has no cluster"),
        (json.dumps({"cluster": TWO}), "has no task"),
        (tf_config(index=2), "is not in its cluster"),
        (tf_config(index="0"), "is not in its cluster"),
        (tf_config(job="chief"), "is not in its cluster"),
        (tf_config({"worker": ["127.0.0.1"]}), "no list of HOST:PORT"),
        (tf_config({"worker": ["127.0.0.1:70000"]}), "no list of HOST:PORT"),
        (tf_config({"worker": ["127.0.0.1:1"] * 2}), "an address twice"),
        (tf_config({**TWO, "ps": ["127.0.0.1:3"]}), "has the job 'ps'"),
        (tf_config({"chief": TWO["worker"]}, "chief"), "more than one chief"),
    ],
)
def test_a_bad_tf_config_is_refused_while_planning(text, cause, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(UserError, match=f"^TF_CONFIG: .*{cause}.*; set it as in"):
        sets.plan(["--strategy", "multi-worker"])


def test_a_chief_comes_before_the_workers_and_replicas_keep_the_strategy(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", tf_config({**TWO, "chief": ["127.0.0.1:3"]}, index=1))
    assert read_cluster() == (["127.0.0.1:3", *TWO["worker"]], "127.0.0.1:2")
    job = sets.plan(["--strategy", "multi-worker", "--replicas", "3"])
    assert job.config.strategy == "multi-worker"


def test_gpus_talk_through_nccl():
    kinds = [communication_options(gpu).implementation.value for gpu in (True, False)]
    assert kinds == ["NCCL", "RING"]


@pytest.mark.slow
def test_two_compiled_workers_learn_as_one_process_would_from_their_batches(tmp_path):
    flags = ("--curriculum", STRICT, "--steps", 12, "--xla", "on", "--set", "clip_norm=0.3")
    chief, other = (worker.ends() for worker in pair(tmp_path, *flags))
    assert chief.seen["weights"] == other.seen["weights"]
    mixtures = [[step // 5] * 8 for step in range(12)]
    assert chief.seen["drawn"][:12] == other.seen["drawn"][:12] == mixtures
    halves = np.array([worker.seen["points"][:12] for worker in (chief, other)])
    assert len(np.unique(halves.reshape(-1, 6), axis=0)) == 2 * 12 * 8
    assert not list((tmp_path / "other").iterdir())
    assert "report:" in chief.stdout and "report:" not in other.stdout

    class Replaying(ToyTask):
        def draw(self, categories, rng):
            self.drawn.append(categories)
            points = np.concatenate(halves[:, min(len(self.drawn), 12) - 1])
            return self._batch(points, categories, False)

        def held_out_size(self, split):
            return 21

    alone = train(Replaying(), toy_config({"clip_norm": 0.3}, curriculum=STRICT, steps=12))
    for found, expected in zip(other.seen["weights"], alone.model.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    for found, expected in zip(newest(tmp_path / "chief/run").history, alone.history, strict=True):
        assert found["drawn"] == expected["drawn"]
        for key in ("train_loss", "val_loss"):
            assert found[key] == pytest.approx(expected[key], abs=1e-5)


@pytest.mark.slow
def test_a_pair_outlasts_the_loss_of_either_worker(tmp_path):
    """With the teacher, dropout, batch norm, and float16 steps that overflow."""
    flags = ("--curriculum", "ddpg", "--steps", 22, "--set", "precision=float16")
    task, broken = {"dropout": 0.3, "batch_norm": True}, tmp_path / "broken"
    for victim, step in ((1, 7), (0, 13)):
        own = [{"fault": "kill", "step": step} if index == victim else {} for index in range(2)]
        workers = pair(broken, *flags, own=own, **task)
        workers[victim].ends(-signal.SIGKILL)
        last = workers[1 - victim].ends(2).stderr.splitlines()[-1]
        assert last.startswith("error: another worker has stopped") and "resume" in last
    assert all("Resuming at step 6" in worker.stderr for worker in workers)

    chief, other = pair(broken, *flags, own=({}, {"fault": "pause", "step": 17}), **task)
    other.wait_for("paused")
    other.send(signal.SIGTERM)
    assert "Stopped and saved at step 17" in chief.ends(143).stderr
    assert "Stopped at step 17" in other.ends(143).stderr

    chief, other = (worker.ends() for worker in pair(broken, *flags, **task))
    assert "Resuming at step 17" in other.stderr
    assert chief.seen["weights"] == other.seen["weights"]
    assert not list((broken / "other").iterdir())
    for worker in pair(tmp_path / "unbroken", *flags, most_steps=4, **task):
        worker.ends()
    assert_same_run(broken / "chief/run", tmp_path / "unbroken/chief/run")


@pytest.mark.slow
def test_a_pair_resumes_with_its_best_weights(tmp_path):
    for steps in (5, 10):
        chief, other = (x.ends() for x in pair(tmp_path, "--set=keep=best", "--steps", steps))
    assert "Resuming at step 5" in other.stderr
    assert chief.seen["weights"] == other.seen["weights"]


@pytest.mark.slow
def test_a_mistake_on_one_worker_stops_both(tmp_path):
    workers = [
        Process(tmp_path, "--strategy", "multi-worker", "--steps", steps, tf_config=config)
        for steps, config in zip((5, 6), tf_configs(), strict=True)
    ]
    for worker in workers:
        assert "worker 1 has other settings than the chief" in worker.ends(2).stderr
    assert "steps is 5 there and 6 here" in workers[1].stderr and not list(tmp_path.iterdir())
    (tmp_path / "chief").mkdir()
    (tmp_path / "chief/run").touch()
    for worker in pair(tmp_path):
        assert "run: exists and is no run folder" in worker.ends(2).stderr


@pytest.mark.slow
def test_a_command_on_two_workers_stops_by_one_clock_and_exports(tmp_path):
    """Here they share a folder, as machines with one file system do."""
    flags = ("--strategy", "multi-worker", "--minutes", 0.01, "--out", "run")
    flags += tuple(f"--set={split}_size=64" for split in ("train", "validation", "test"))

    workers = [start("training.sets", *flags, cwd=tmp_path, TF_CONFIG=x) for x in tf_configs()]
    chief, other = (worker.ends() for worker in workers)
    assert other.stdout.splitlines() == chief.stdout.splitlines()[:1]
    results = json.loads((tmp_path / "run/export/1/card.json").read_text())["results"]
    assert (results["replicas"], results["test_count"]) == (2, 64)
