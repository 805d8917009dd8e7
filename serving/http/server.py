"""Opens the port, and starts the worker or workers that answer on it."""

import ipaddress
import socket

from serving.common import cli
from serving.common.errors import UserError
from serving.http.options import TOKEN_VARIABLE, Options
from serving.http.supervisor import supervise
from serving.http.worker import run_worker
from serving.runtimes import check_provider


def serve(options: Options) -> None:
    """Serves until SIGTERM or Ctrl-C."""
    check_provider(options.provider)
    with _bind(options.host, options.port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"

        def announce(names: list[str]) -> None:
            if options.token is None and not ipaddress.ip_address(address).is_loopback:
                cli.note(
                    f"warning: anyone who can reach {address} can use this server; "
                    f"set {TOKEN_VARIABLE} to ask for a token"
                )
            if not names:
                cli.note(
                    f"warning: {options.models}: holds no exported model, such as "
                    "NAME/1/card.json; the server is not ready until one appears"
                )
            cli.note(f"Serving {', '.join(names) or 'no model yet'} at {url}")

        if options.workers == 1:
            run_worker(options, listener, announce)
        else:
            supervise(options, listener, announce)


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
