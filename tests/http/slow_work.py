"""Work for a reader that never ends and never lets go of the interpreter lock."""

import itertools
import os
import time
from pathlib import Path

from serving.http.uploads import parse_upload


def parse_or_stall(body, content_type, query):
    """A body that names a folder stalls, after leaving a file named for its process there."""
    if not body.startswith(b"/"):
        return parse_upload(body, content_type, query)
    Path(body.decode(), str(os.getpid())).touch()
    time.sleep(0.01)
    return sum(itertools.repeat(0))
