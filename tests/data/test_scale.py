"""Ten times the files may take at most 1.2 times the memory."""

import io
import os
import tarfile
import zipfile

import numpy as np
import pytest

from benchmarks.shards import run
from tests.helpers import pgm_bytes

pytestmark = pytest.mark.slow
#: Blank panels make the work quick, and leave what is kept for each file as it is.
PUZZLE = pgm_bytes(image=np.full((16, 160, 160), 255, np.uint8))
READER = "import numpy, training; x = training.families.opening.open_source('pgm', {!r})"
DRAWS = "for i in range(200): x.draw([0] * 16, numpy.random.default_rng(i))"


def write(kind, path, count):
    names = [f"PGM_neutral_train_{index}.npz" for index in range(count)]
    if kind == "folder":
        path.mkdir()
        (path / names[0]).write_bytes(PUZZLE)
        for name in names[1:]:
            os.link(path / names[0], path / name)
    elif kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                archive.writestr(name, PUZZLE)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for member in map(tarfile.TarInfo, names):
                member.size = len(PUZZLE)
                archive.addfile(member, io.BytesIO(PUZZLE))


@pytest.mark.parametrize("kind, fewer", [("tar", 1000), ("zip", 2000), ("folder", 500)])
def test_memory_does_not_grow_with_the_files(tmp_path, kind, fewer):
    peaks = []
    for count in (fewer, 10 * fewer):
        data, shards = tmp_path / f"data-{count}", tmp_path / f"shards-{count}"
        write(kind, data, count)
        peaks.append([run("training.data", "prepare", data, "--out", shards)[1]])
        # TensorFlow's own memory would hide a leak, so the reading is also measured without it.
        peaks[-1].append(run("timeit", "-n1", "-r1", "-s", READER.format(str(shards)), DRAWS)[1])
        if kind == "tar":
            flags = ("--steps", 20, "--set", "validation_size=16", "--set", "test_size=16")
            peaks[-1].append(
                run("training.pgm", "--data", shards, "--out", f"{data}-run", *flags)[1]
            )
    small, large = np.array(peaks)
    # At this size, keeping every zip header would add only 15%, so the bound is tighter.
    assert (large <= np.array([1.1, 1.1, 1.2])[: len(small)] * small).all(), peaks
