"""Starting, reloading and stopping."""

import json
import shutil
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

from benchmarks.client import binary_request, infer, running
from serving import UserError, model_folder
from serving.__main__ import main
from serving.http.repository import Repository
from tests.helpers import (
    FIXTURES,
    assert_one_line,
    environment,
    pgm_bytes,
    python,
)
from tests.http.models import assert_logits, eventually, puzzles

DIRECT = {"trust_env": False, "timeout": 60}


def get(server, route, **options):
    return httpx.get(server.url + route, **DIRECT, **options)


def add_version(root, number):
    return shutil.copytree(FIXTURES / "export-v1", root / "tiny" / str(number))


def test_versions_come_and_go_under_load_and_no_request_fails(root):
    seen, stop = Counter(), threading.Event()

    def ask(index):
        with closing(server.connect()) as connection:
            while not stop.wait(0.01):
                status, version, logits = infer(connection, "tiny", binary_request(puzzles(index)))
                assert status == 200
                assert_logits(logits, index)
                seen[version] += 1

    with running("--models", root, env=environment()) as server, ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask, index) for index in range(4)]
        try:
            eventually(lambda: seen["1"])
            staged = add_version(root, "staged")
            (staged / "model.onnx").write_bytes(b"half a copy")
            broken = staged.rename(root / "tiny/2")
            eventually(lambda: "does not match its hash" in "".join(server.log))
            eventually(lambda: '"END"' in get(server, "/v1/models/tiny").text)
            assert str(root) not in get(server, "/v1/models/tiny").text and set(seen) == {"1"}
            shutil.copy(FIXTURES / "export-v1/model.onnx", broken)
            eventually(lambda: seen["2"])
            shutil.rmtree(broken)
            eventually(lambda: get(server, "/v2/models/tiny").json()["versions"] == ["1"])
        finally:
            stop.set()
        for client in clients:
            client.result()


def rehash(folder, **changes):
    model_folder.write_card(folder, json.loads((folder / "card.json").read_text()) | changes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: (x / "card.json").write_text("{"),
        lambda x: (x / "card.json").unlink(),
        lambda x: (x / "model.onnx").unlink(),
        lambda x: ((x / "model.onnx").write_bytes(b"no graph"), rehash(x)),
        lambda x: rehash(x, format_version=99),
        lambda x: rehash(x, inputs={"other": {"dtype": "uint8", "shape": [None]}}),
        lambda x: rehash(x, outputs={}),
        lambda x: rehash(x, explanation={"family": "pgm"}),
    ],
)
def test_a_broken_version_leaves_the_old_one_serving_even_in_its_place(root, damage):
    repository = Repository(root)
    old = repository.get("tiny")
    damage(add_version(root, 2))
    damage(root / "tiny/1")
    repository.refresh()
    assert repository.get("tiny") is old and all(
        x.error for x in repository.versions("tiny").values()
    )
    assert len(repository.versions("tiny")) == 2
    shutil.rmtree(root)
    repository.refresh()
    assert repository.get("tiny") is old


def test_an_export_over_a_version_is_loaded_and_a_new_model_appears(root):
    repository = Repository(root)
    rehash(root / "tiny/1", seed="again")
    shutil.copytree(root / "tiny", root / "run/export")
    repository.refresh()
    assert repository.get("tiny").card["seed"] == "again" and repository.names() == ["run", "tiny"]
    for folder in ("run", "run/export", "run/export/1"):
        assert Repository(root / folder).names() == ["run"]


def test_a_stray_numbered_folder_hides_no_model(root):
    repository = Repository(root)
    shutil.copytree(add_version(root, 2), root / "3")
    repository.refresh()
    assert repository.get("tiny").version == 2
    assert repository.names() == Repository(root).names() == ["tiny"]


def test_an_empty_folder_is_waited_on_and_a_half_copied_model_leaves_the_others_ready(tmp_path):
    repository = Repository(tmp_path)
    assert not repository.newest()
    add_version(tmp_path, 1)
    repository.refresh()
    assert repository.newest() and repository.names() == ["tiny"]
    (add_version(tmp_path, 2) / "model.onnx").unlink()
    repository.refresh()
    assert repository.newest()
    shutil.move(tmp_path / "tiny/2", shutil.copytree(tmp_path / "tiny/2", tmp_path / "other/1"))
    repository.refresh()
    assert repository.newest() and not repository.versions("other")[1].model


def test_a_server_without_models_lives_and_becomes_ready_with_its_first(tmp_path):
    with running("--models", tmp_path, "--host", "0.0.0.0", env=environment()) as server:
        assert "warning: anyone who can reach" in server.log[0]
        assert "holds no exported model" in server.log[1]
        assert get(server, "/v2/health/live").status_code == 200
        assert get(server, "/v2/health/ready").status_code == 503
        assert httpx.post(f"{server.url}/score", content=pgm_bytes(), **DIRECT).status_code == 503
        add_version(tmp_path, 1)
        eventually(lambda: get(server, "/v2/health/ready").status_code == 200)


def test_an_upload_that_outlasts_the_drain_gets_503(root):
    add_version(root, 2)
    with running("--model", f"{root}/tiny:1", "--stop-seconds", 3, env=environment()) as server:
        assert get(server, "/v2/models/tiny").json()["versions"] == ["1"]
        connection = server.connect()
        connection.request("POST", "/score", b"x", {"Content-Length": "2"})
        assert get(server, "/v2/health/ready").status_code == 200
        server.process.terminate()
        assert connection.getresponse().status == 503 and server.process.wait(60) == 0
    assert "Traceback" not in "".join(server.log)


def test_sigterm_finishes_the_requests_in_flight_and_takes_no_more(root):
    body, headers = binary_request(puzzles(0, 12))

    def refuses():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", server.port)):
            return False
        return True

    with running("--models", root, env=environment()) as server:
        connections = [server.connect() for _ in range(4)]
        for connection in connections:
            sized = headers | {"Content-Length": str(len(body))}
            connection.request("POST", "/v2/models/tiny/infer", body[:-1], sized)
        assert get(server, "/v2/health/ready").status_code == 200
        server.process.terminate()
        eventually(refuses)
        for connection in connections:
            connection.send(body[-1:])
        assert [connection.getresponse().status for connection in connections] == [200] * 4
        assert server.process.wait(60) == 0


def test_a_connection_that_sends_no_whole_request_is_closed(root, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import serving.http.worker as w; w.IDLE_SECONDS = 1"
    )
    env = environment()
    env["PYTHONPATH"] += f":{tmp_path}"
    whole, half = b"GET /v2 HTTP/1.1\r\nHost: here\r\n\r\n", b"GET /v2 HTTP/1.1\r\nHo"
    upgrading = b"GET /v2 HTTP/1.1\r\nUpgrade: h2c\r\nHo"
    with running("--models", root, env=env) as server, ExitStack() as stack:
        uploading = stack.enter_context(closing(server.connect()))
        uploading.request("POST", "/score", b"x", {"Content-Length": "2"})
        idle = []
        for sent in ([], [half], [upgrading], [whole, half]):
            idle.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
            )
            for piece in sent:
                idle[-1].sendall(piece)
                if piece is whole:
                    assert idle[-1].recv(12) == b"HTTP/1.1 200"
        for connection in idle:
            while connection.recv(1000):  # which times out unless the server closes it
                continue
        uploading.send(b"x")
        assert uploading.getresponse().status == 400, "a slow body has its own, longer limit"


def test_a_token_guards_all_but_health_and_the_page(root):
    env = environment(KERAS_RELATIONAL_TOKEN="sesame")
    with running("--models", root, "--host", "0.0.0.0", env=env) as server:
        assert len(server.log) == 1, "a token spares the warning about leaving loopback"
        for route in ("/", "/page.js", "/v2/health/live", "/v2/health/ready"):
            assert get(server, route).status_code == 200
        for route in ("/metrics", "/models", "/v2", "/v2/models/tiny", "/v1/models/tiny"):
            given = [b"x", b"Bearer sesam", b"Basic sesame", b"Bearer \xe9", b"bearer sesame"]
            codes = [get(server, route, headers={"Authorization": x}).status_code for x in given]
            assert codes == [401, 401, 401, 401, 200]
        assert httpx.post(f"{server.url}/score", trust_env=False).status_code == 401
    assert "sesame" not in "".join(server.log)


def test_by_default_only_this_machine_is_served(server):
    assert server.log[0].startswith("Serving doubler, tiny at http://127.0.0.1:")


def test_a_mistake_gets_one_line(root, server, monkeypatch):
    monkeypatch.chdir(root)
    (add_version(root / "broken", 1) / "model.onnx").unlink()
    for flags, cause in [
        (("--models", "nowhere"), "no such folder"),
        (("--models", "tiny:7"), "has no version 7"),
        (("--models", "broken"), "tiny, version 1: model.onnx: is missing"),
        (("--models", "tiny", "--port", server.port), "choose another --host or --port"),
        (("--port", 70_000), "ports end at"),
        (("--token", ""), "the token is empty"),
        (("--provider", "cuda"), "onnxruntime-gpu"),
    ]:
        with pytest.raises(UserError, match=cause):
            main(["serve", "--port", "0", *map(str, flags)])
    flags = ("--port", 0, "--models", "broken", "--workers", 2)
    assert_one_line(python("-m", "serving", "serve", *flags, cwd=root), "model.onnx: is missing")
