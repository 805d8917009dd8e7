"""Serve models over HTTP: TF Serving's REST API, Open Inference v2, /score and a page."""

import argparse
import ipaddress
import os
import socket
from functools import partial
from pathlib import Path

from serving import model_folder
from serving.common import cli
from serving.common.cores import cores
from serving.common.errors import UserError
from serving.runtimes import PROVIDERS, check_provider

TOKEN_VARIABLE = "KERAS_RELATIONAL_TOKEN"


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the two ways to say which models are meant. `chosen_models` reads them."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--models",
        type=Path,
        metavar="DIR",
        help="a folder of NAME/VERSION folders, or one model or run; default: the shipped models",
    )
    either.add_argument(
        "--model",
        metavar="NAME|DIR",
        help="one version of one model: its newest now, or the one pinned as in raven:2",
    )


def chosen_models(flags: argparse.Namespace) -> Path:
    if flags.model is not None:
        return model_folder.find(flags.model)
    if flags.models is None:
        return model_folder.SHIPPED
    if flags.models.is_dir():
        return flags.models
    if ":" in flags.models.name or str(flags.models) in model_folder.SHIPPED_NAMES:
        return model_folder.find(str(flags.models))
    raise UserError(f"{flags.models}: no such folder; give a folder of exported models")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag, count = parser.add_argument, cli.integer_from(1)
    add_model_flags(parser)
    flag("--host", default="127.0.0.1", help="default: 127.0.0.1")
    flag("--port", type=cli.integer_from(0), default=8501, help="default: 8501; 0 takes a free one")
    flag("--workers", type=count, default=1, metavar="N", help="processes on the port; default: 1")
    flag(
        "--threads",
        type=count,
        metavar="N",
        help="batches that a worker runs at once; default: its share of the cores",
    )
    flag("--provider", choices=PROVIDERS, default="cpu", help="default: cpu")
    flag("--queue", type=count, default=64, metavar="N", help="a worker's requests; default: 64")
    flag("--token", help=f"a bearer token to ask for; better set {TOKEN_VARIABLE}")
    flag(
        "--access-log",
        choices=("off", "text", "json"),
        default="off",
        help="print a line for each request on standard output; default: off",
    )
    flag(
        "--stop-seconds",
        type=cli.integer_from(3),
        default=30,
        metavar="N",
        help="the longest time from SIGTERM until the server is gone; default: 30",
    )


def run(flags: argparse.Namespace) -> int:
    token = os.environ.get(TOKEN_VARIABLE) if flags.token is None else flags.token
    if token is not None and not (token and all("!" <= letter <= "~" for letter in token)):
        raise UserError("the token is empty, or holds spaces or non-ASCII letters; give another")
    if flags.port > 65535:
        raise UserError(f"--port {flags.port}: ports end at 65535; choose a lower one")
    flags.token, flags.models = token, chosen_models(flags)
    flags.threads = flags.threads or max(1, cores() // flags.workers)
    try:  # The other commands need none of the server's libraries.
        from serving.http.worker import Supervisor, Worker
    except ModuleNotFoundError as error:
        advice = "run: pip install -r requirements-serving.txt"
        raise UserError(f"the server needs {error.name}; {advice}") from error
    check_provider(flags.provider)
    with _bind(flags.host, flags.port) as listener:
        announce = partial(_announce, flags, *listener.getsockname()[:2])
        if flags.workers == 1:
            Worker(flags, announce).run([listener])
        else:
            Supervisor(flags, listener).run(announce)
    return 0


def _announce(flags: argparse.Namespace, address: str, port: int, names: list[str]) -> None:
    if flags.token is None and not ipaddress.ip_address(address).is_loopback:
        cli.note(
            f"warning: anyone who can reach {address} can use this server; "
            f"set {TOKEN_VARIABLE} to ask for a token"
        )
    if not names:
        cli.note(
            f"warning: {flags.models}: holds no exported model, such as NAME/1/card.json; "
            "the server is not ready until one appears"
        )
    host = f"[{address}]" if ":" in address else address
    cli.note(f"Serving {', '.join(names) or 'no model yet'} at http://{host}:{port}")


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"cannot listen on {host}, port {port} ({error}); choose another --host or --port"
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
