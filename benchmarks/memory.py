"""Measures a command's peak memory."""

import os
import subprocess
import sys

#: A process's peak starts at the size of its parent, so a small one is put in between.
_PARENT = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def peak_megabytes(*arguments: object, **variables: str) -> float:
    """Runs `python -m ARGUMENTS`, and returns the peak of its largest process."""
    command = [sys.executable, "-m", *map(str, arguments)]
    done = subprocess.run(
        [sys.executable, "-c", _PARENT, *command],
        capture_output=True,
        text=True,
        env=os.environ | variables,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return int(done.stdout) / (2**20 if sys.platform == "darwin" else 2**10)
