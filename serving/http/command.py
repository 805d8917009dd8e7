"""The flags of `python -m serving serve`. The server's libraries load only when it runs."""

import argparse
import os
from pathlib import Path

from serving.common import cli
from serving.common.errors import UserError
from serving.runtimes import PROVIDERS

TOKEN_VARIABLE = "KERAS_RELATIONAL_TOKEN"


def add_serve_flags(parser: argparse.ArgumentParser) -> None:
    flag, count = parser.add_argument, cli.integer_from(1)
    parser.set_defaults(command=_serve)
    flag(
        "--models",
        type=Path,
        metavar="DIR",
        help="a folder of NAME/VERSION folders, or one model or run; default: the shipped models",
    )
    flag("--host", default="127.0.0.1", help="default: 127.0.0.1")
    flag("--port", type=cli.integer_from(0), default=8501, help="default: 8501; 0 takes a free one")
    flag("--threads", type=count, metavar="N", help="batches run at once; default: the cores")
    flag("--provider", choices=PROVIDERS, default="cpu", help="default: cpu")
    flag("--queue", type=count, default=64, metavar="N", help="the most requests; default: 64")
    flag("--token", help=f"a bearer token to ask for; better set {TOKEN_VARIABLE}")


def _serve(flags: argparse.Namespace) -> int:
    token = os.environ.get(TOKEN_VARIABLE) if flags.token is None else flags.token
    if token is not None and not (token and all("!" <= letter <= "~" for letter in token)):
        raise UserError("the token is empty, or holds spaces or non-ASCII letters; give another")
    if flags.port > 65535:
        raise UserError(f"--port {flags.port}: ports end at 65535; choose a lower one")
    try:
        from serving.http.server import serve
    except ModuleNotFoundError as error:
        advice = "run: pip install -r requirements-serving.txt"
        raise UserError(f"the server needs {error.name}; {advice}") from error
    serve(flags.models, flags.host, flags.port, flags.threads, flags.provider, flags.queue, token)
    return 0
