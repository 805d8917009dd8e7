"""Ten times the files may take at most 1.2 times the memory."""

import io
import os
import tarfile

import numpy as np
import pytest

from benchmarks.memory import peak_megabytes as peak
from tests.helpers import pgm_bytes

pytestmark = pytest.mark.slow
_SMALL = np.full((8, 16, 16), 255, np.uint8)
#: By the panels' side. Small ones make the work quick, and leave what is kept about a file alone.
PUZZLES = {
    16: pgm_bytes(image=None, context=_SMALL, candidates=_SMALL),
    160: pgm_bytes(image=np.full((16, 160, 160), 255, np.uint8)),
}
#: It asks for the stored side, since resized panels are kept on purpose, up to a limit.
READER = "import numpy, training; x = training.data.opening.open_source('puzzles', {!r}, side={})"
DRAWS = "for i in range(200): x.draw([0] * 16, numpy.random.default_rng(i))"


def write(kind, puzzle, path, count):
    names = [f"PGM_neutral_train_{index}.npz" for index in range(count)]
    if kind == "folder":
        path.mkdir()
        (path / names[0]).write_bytes(puzzle)
        for name in names[1:]:
            os.link(path / names[0], path / name)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for member in map(tarfile.TarInfo, names):
                member.size = len(puzzle)
                archive.addfile(member, io.BytesIO(puzzle))


def prepare_and_read(kind, side, count, folder):
    """Returns the shards, and the peak memory of making them and of drawing from them."""
    data, shards = folder / f"data-{count}", folder / f"shards-{count}"
    write(kind, PUZZLES[side], data, count)
    preparing = peak("training.data", "prepare", data, "--out", shards)
    # TensorFlow's own memory would hide a leak, so the reading is measured without it.
    reading = peak("timeit", "-n1", "-r1", "-s", READER.format(str(shards), side), DRAWS)
    return shards, np.array([preparing, reading])


def test_a_commands_peak_is_its_own_and_not_its_parents():
    ballast = np.ones(300 * 2**20, np.uint8)
    idle, busy = (peak("timeit", "-n1", "-r1", f"b'x' * {size} * 2**20") for size in (0, 100))
    assert idle < 50 < ballast.nbytes / 2**20 and busy - idle == pytest.approx(100, abs=5)


@pytest.mark.parametrize("kind, fewer", [("tar", 1000), ("folder", 500)])
def test_memory_does_not_grow_with_the_files(tmp_path, kind, fewer):
    small, large = (prepare_and_read(kind, 16, x, tmp_path)[1] for x in (fewer, 10 * fewer))
    assert (large <= 1.1 * small).all(), (small, large)


def test_memory_does_not_grow_with_the_panels(tmp_path):
    """The further 1,800 puzzles have 700 MB of them."""
    flags = ("--model=cnn-mlp", "--curriculum=uniform", "--steps=20")
    flags += ("--set=validation_size=16", "--set=test_size=16")
    peaks = []
    for count in (200, 2000):
        shards, without_training = prepare_and_read("tar", 160, count, tmp_path)
        training = peak("training.pgm", "--data", shards, "--out", f"{shards}-run", *flags)
        peaks.append([*without_training, training])
    small, large = np.array(peaks)
    assert (large <= [1.1, 1.1, 1.2] * small).all(), peaks
