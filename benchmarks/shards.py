"""`python -m benchmarks.shards`: the size, speed and memory of prepared data."""

import argparse
import io
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.memory import peak_megabytes
from benchmarks.targets import report
from benchmarks.timing import median_seconds
from serving.common.cores import cores
from serving.formats import read_npz
from training.data.generated import GeneratedPuzzles
from training.data.opening import open_source
from training.data.shards import ShardedPuzzles

BATCH, DISTINCT = 64, 500
_SHORT_RUN = (
    "--model",
    "comparator",
    "--steps",
    "200",
    "--set",
    "validation_size=32",
    "--set",
    "test_size=32",
)


def run(*arguments: object) -> tuple[float, float]:
    """Returns a command's seconds and its peak memory in MB."""
    started = time.perf_counter()
    peak = peak_megabytes(*arguments)
    return time.perf_counter() - started, peak


def pack(files: list[Path], family: str, count: int, archive: Path) -> None:
    """Fills an archive with copies of the files, under new names. No two splits share a file."""
    source = open_source(family)
    assert isinstance(source, GeneratedPuzzles)
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for place, (split, size) in enumerate(source.share_out(count).items()):
            own = files[place::3]
            for index in range(size):
                data = own[index % len(own)].read_bytes()
                member = tarfile.TarInfo(str(source.path(split, index)))
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
                tar.members.clear()  # type: ignore[attr-defined]


def drawing(source: ShardedPuzzles, rng: np.random.Generator) -> Callable[[], object]:
    return lambda: source.draw(rng.integers(len(source.categories), size=BATCH).tolist(), rng)


def measure(family: str, count: int, scratch: Path) -> tuple[float, float]:
    """Returns the kilobytes that a puzzle takes, and the greater growth in peak memory."""
    run("training.data", "generate", family, "--count", DISTINCT, "--out", scratch / "files")
    files = sorted(scratch.rglob("*.npz"))
    peaks = []
    for size in (count // 10, count):
        archive, shards = scratch / f"{size}.tar.gz", scratch / f"shards-{size}"
        pack(files, family, size, archive)
        seconds, preparing = run("training.data", "prepare", archive, "--out", shards)
        out = scratch / f"run-{size}"
        peaks.append(
            (preparing, run(f"training.{family}", "--data", shards, "--out", out, *_SHORT_RUN)[1])
        )
    stored = sum(file.stat().st_size for file in shards.iterdir())
    print(f"{family}: {stored / count / 1000:.1f} KB a puzzle; prepared {count / seconds:.0f}/s")
    for name, (small, large) in zip(("prepare", "train"), zip(*peaks, strict=True), strict=True):
        print(
            f"  peak memory to {name}: {small:.0f} MB, then {large:.0f} MB: {large / small:.2f} x"
        )
    rng = np.random.default_rng(0)
    cases = {
        "the npz files": lambda: [read_npz(files[i]) for i in rng.integers(DISTINCT, size=BATCH)],
        "shards, one core": drawing(ShardedPuzzles(shards), rng),
        f"shards, {cores()} workers": drawing(ShardedPuzzles(shards, cores()), rng),
    }
    times = median_seconds(cases, rounds=30)
    for name, taken in times.items():
        print(f"  read from {name}: {BATCH / taken:,.0f}/s, {times['the npz files'] / taken:.1f} x")
    return stored / count / 1000, float(np.divide(peaks[1], peaks[0]).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="compared with a tenth of it")
    count, figures = parser.parse_args().count, []
    for family in ("pgm", "raven"):
        with tempfile.TemporaryDirectory() as scratch:
            figures.append(measure(family, count, Path(scratch)))
    size, memory = np.max(figures, axis=0)
    report("shards", {"size": size, "memory": memory})


if __name__ == "__main__":
    main()
