import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from serving import UserError
from tests.helpers import environment, succeed
from training.data.opening import open_source


def arrays(batch):
    return {**batch.inputs, **batch.labels, "membership": batch.membership}


@pytest.mark.parametrize(
    "family, settings",
    [("pgm", {"regime": "interpolation", "distractors": ["line type"]}), ("raven", {"seed": 4})],
)
def test_workers_change_nothing(family, settings):
    alone, shared = (open_source(family, workers=count, **settings) for count in (0, 2))
    for make in (
        lambda source: source.draw(range(11), np.random.default_rng(0)),
        lambda source: source.take("test", [5]),
        lambda source: source.for_training(None, as_scenes=True).take("val", range(5)),
    ):
        np.testing.assert_equal(arrays(make(shared)), arrays(make(alone)))


def test_a_dead_worker_is_reported_and_replaced():
    before, source = set(psutil.Process().children()), open_source("raven", workers=2)
    expected = arrays(source.take("val", range(4)))
    first, _ = set(psutil.Process().children()) - before
    first.kill()
    with pytest.raises(UserError, match="has died"):
        source.take("val", range(4))
    np.testing.assert_equal(arrays(source.take("val", range(4))), expected)


SCRIPT = """
from training.data.opening import open_source
source = open_source("raven", workers=2)
print(len(source.take("val", range(4)).membership), flush=True)
"""


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = succeed(tmp_path / "script.py", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("4\n", "")


def test_workers_end_with_a_killed_parent():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    parent = subprocess.Popen(
        [sys.executable, "-c", f"{SCRIPT}input()"], env=environment(), **pipes
    )
    parent.stdout.readline()
    assert len(psutil.Process(parent.pid).children()) == 2
    parent.send_signal(signal.SIGKILL)
    # The workers share the parent's standard error, so it closes only once they are gone.
    assert parent.communicate(timeout=30) == (b"", b"")
