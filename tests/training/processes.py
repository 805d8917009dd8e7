"""Runs commands in processes of their own, forked from one that has loaded TensorFlow.

That spares each the imports. A test of how a command starts uses `tests.helpers.succeed` instead.
"""

import json
import multiprocessing
import os
import runpy
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from multiprocessing import forkserver
from pathlib import Path

import numpy as np

from tests.helpers import ROOT, environment
from training.runs import checkpoint

TIMEOUT = 1200
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.training.toy_command"])


class Forked:
    """Calls `main(*arguments)` in a process of its own, in `cwd` and with the variables `env`."""

    def __init__(self, main, arguments, cwd, env):
        with chdir(ROOT):  # the server looks for what it preloads in its current folder
            forkserver.ensure_running()
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        for path in self._streams:
            path.touch()
        setting = (main, arguments, Path(cwd).resolve(), environment(**env), self._streams)
        self._process = _CONTEXT.Process(target=_child, args=setting, daemon=True)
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


class Process(Forked):
    """Starts `toy_command` with `flags` in `cwd`. `options` are those of its `main`."""

    def __init__(self, cwd, *flags, tf_config=None, **options):
        cwd.mkdir(exist_ok=True)
        env = {"TF_CONFIG": tf_config} if tf_config else {}
        super().__init__(_toy_command, ([*map(str, flags)], options), cwd, env)

    @property
    def seen(self):
        """What the process printed of its own weights and batches."""
        return json.loads(self.stdout.splitlines()[0])


def start(module, *arguments, cwd=".", **env):
    """Starts `python -m MODULE ARGUMENTS`, for a training command on TensorFlow's backend."""
    return Forked(_module, (module, [*map(str, arguments)]), cwd, env)


def finish(module, *arguments, **options):
    """Runs such a command to its end, and requires that it succeeds."""
    return start(module, *arguments, **options).ends()


def _child(main, arguments, cwd, env, streams):
    os.chdir(cwd)
    os.environ.update(env)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    main(*arguments)


def _toy_command(argv, options):
    from serving.common import cli
    from tests.training import toy_command

    cli.run(lambda: toy_command.main(argv, **options))


def _module(module, argv):
    sys.argv = [module, *argv]
    sys.path.insert(0, str(Path.cwd()))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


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
