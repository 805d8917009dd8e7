"""Runs `toy_command` in processes of its own, forked from one that has loaded TensorFlow."""

import json
import multiprocessing
import os
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from training.runs import checkpoint

TIMEOUT = 600
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.training.toy_command"])


class Process:
    """Starts the command with `flags` in `cwd`. `options` are those of `toy_command.main`."""

    def __init__(self, cwd, *flags, tf_config=None, **options):
        cwd.mkdir(exist_ok=True)
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        for path in self._streams:
            path.touch()
        arguments = (cwd, self._streams, tf_config, [*map(str, flags)], options)
        self._process = _CONTEXT.Process(target=_child, args=arguments, daemon=True)
        self._process.start()

    @property
    def stdout(self):
        return self._streams[0].read_text()

    @property
    def stderr(self):
        return self._streams[1].read_text()

    @property
    def returncode(self):
        return self._process.exitcode

    @property
    def seen(self):
        """What the process printed of its own weights and batches."""
        return json.loads(self.stdout.splitlines()[0])

    def wait_for(self, text):
        deadline = time.monotonic() + TIMEOUT
        while text not in self.stderr:
            assert self._process.is_alive() and time.monotonic() < deadline, self.stderr
            time.sleep(0.02)

    def send(self, number):
        os.kill(self._process.pid, number)

    def ends(self, status=0):
        self._process.join(TIMEOUT)
        found = self.returncode
        self._process.kill()
        assert found == status and "Traceback" not in self.stderr, f"{found}: {self.stderr}"
        return self


def _child(cwd, streams, tf_config, argv, options):
    from serving.common import cli
    from tests.training import toy_command

    os.chdir(cwd)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    if tf_config:
        os.environ["TF_CONFIG"] = tf_config
    cli.run(lambda: toy_command.main(argv, **options))


def tf_configs():
    """Returns `TF_CONFIG` for each of two workers, on free loopback ports."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{own.getsockname()[1]}" for own in sockets]}
    tasks = ({"type": "worker", "index": index} for index in range(2))
    return [json.dumps({"cluster": cluster, "task": task}) for task in tasks]


def newest(run):
    return checkpoint.load_newest(run / "checkpoints")


def assert_same_run(found, expected):
    """Compares all of two run folders' last checkpoints and logs, but for the times."""
    ours, theirs = newest(found), newest(expected)
    for name in ("step", "model", "optimizer", "curriculum", "loss_scale"):
        np.testing.assert_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    logged = [
        [json.loads(line) | {"seconds": 0} for line in path.read_text().splitlines()]
        for path in (found / "metrics.jsonl", expected / "metrics.jsonl")
    ]
    assert logged[0] == logged[1]
