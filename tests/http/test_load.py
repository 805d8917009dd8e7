"""Slow uploads and clients that leave. The slow work is endless, so nothing depends on timing."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.client import binary_request, infer, running
from tests.helpers import ROOT, environment, pgm_bytes
from tests.http.models import assert_logits, eventually, puzzles

STALLING = """
import sys
if sys.orig_argv[1:3] == ["-m", "serving"]:
    import serving.http.score, tests.http.slow_work
    serving.http.score.parse_upload = tests.http.slow_work.parse_or_stall
"""
SLOW_TO_START = """
import os, sys, time
if "--multiprocessing-fork" in sys.orig_argv:
    os.write(1, b".")
    time.sleep(100)
"""


def client_of(server):
    limits = httpx.Limits(max_keepalive_connections=0)
    return httpx.Client(base_url=server.url, timeout=60, trust_env=False, limits=limits)


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [x for family in families for x in family.samples if x.name == name]
    return sum(x.value for x in samples if labels.items() <= x.labels.items())


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_endless_searches_hold_up_nothing_and_end_with_their_clients_or_the_server(root, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(STALLING)
    (begun := tmp_path / "begun").mkdir()
    env = environment(PYTHONPATH=f"{ROOT}:{tmp_path}")
    flags = ("--models", root, "--queue", 24, "--threads", 1, "--stop-seconds", 3)

    def stall():
        connection = server.connect()
        connection.request("POST", "/score", str(begun))
        return connection

    def searchers():
        return [int(file.name) for file in begun.iterdir()]

    with running(*flags, env=env) as server, client_of(server) as client:
        connections = [stall() for _ in range(12)]
        eventually(lambda: len(searchers()) == 2 and metric(client, "serving_queue_length") == 12)
        assert client.get("/v2/health/ready").status_code == 200
        assert client.post("/score", content=pgm_bytes()).status_code == 503, "half the places"
        columns = {name: x.tolist() for name, x in puzzles(count=2).items()}
        reply = client.post("/v1/models/tiny:predict", json={"inputs": columns})
        assert_logits(reply.json()["outputs"]["logits"], count=2)

        for connection in reversed(connections):
            connection.close()
        eventually(lambda: metric(client, "serving_requests_total", code="499") == 12)
        eventually(lambda: all(map(has_ended, searchers())))
        assert client.post("/score", content=pgm_bytes()).status_code == 200

        for ending in ("the reader is killed", "the server stops"):
            earlier, connection = set(searchers()), stall()
            eventually(lambda earlier=earlier: set(searchers()) > earlier)
            (searcher,) = set(searchers()) - earlier
            if ending == "the reader is killed":
                os.kill(searcher, signal.SIGKILL)
            else:
                server.process.terminate()
            assert connection.getresponse().status == 503
        assert server.process.wait(60) == 0
        eventually(lambda: has_ended(searcher))
    assert "Traceback" not in "".join(server.log)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_second_ctrl_c_does_not_wait_for_the_drain(root, workers):
    flags = ("--models", root, "--workers", workers, "--stop-seconds", 100)
    with running(*flags, env=environment()) as server, closing(server.connect()) as connection:
        connection.request("GET", "/v2")
        connection.getresponse().read()
        connection.request("POST", "/score", b"x", {"Content-Length": "2"})
        with client_of(server) as client:
            assert client.get("/v2/health/ready").status_code == 200
        server.process.send_signal(signal.SIGINT)
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(60) == 0
    assert "Traceback" not in "".join(server.log)


def test_a_signal_while_the_workers_start_is_no_error(root, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SLOW_TO_START)
    flags = ("--port=0", "--workers=2", "--models", root)
    command = [sys.executable, "-m", "serving", "serve", *flags]
    env, pipe = environment(PYTHONPATH=f"{ROOT}:{tmp_path}"), subprocess.PIPE
    with subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe) as process:
        assert process.stdout.read(2) == b"..", "one from each worker"
        process.terminate()
        assert process.communicate(timeout=60) == (b"", b"") and process.returncode == 0


def test_workers_share_a_port_sum_their_metrics_and_are_replaced(root):
    request, route = binary_request(puzzles()), "/v2/models/{name}/infer"

    def workers():
        children = psutil.Process(server.process.pid).children()
        return [x for x in children if not has_ended(x.pid) and "spawn_main" in str(x.cmdline())]

    def ask():
        with closing(server.connect()) as connection:
            assert_logits(infer(connection, "tiny", request)[2])

    flags = ("--models", root, "--workers", 2)
    with running(*flags, env=environment()) as server, client_of(server) as client:
        first, second = workers()
        for resting in (first, second):  # so that each answers one request
            resting.suspend()
            try:
                ask()
            finally:
                resting.resume()
        assert metric(client, "serving_requests_total", route=route) == 2
        first.kill()
        eventually(lambda: len(workers()) == 2 and first not in workers())
        second.suspend()
        try:
            ask()
        finally:
            second.resume()
        assert metric(client, "serving_batch_size_count", model="tiny") == 3
        everyone = workers()
    assert server.process.returncode == 0 and all(has_ended(x.pid) for x in everyone)
    assert len(server.log) == 2 and "ended with status -9; starting another" in server.log[1]


@pytest.mark.parametrize("style", ["text", "json"])
def test_the_access_log_has_ids_and_models_but_no_token_or_upload(root, style):
    flags = ("--models", root, "--access-log", style, "--token", "sesame")
    body, headers = binary_request(puzzles())
    with running(*flags, env=environment(), stdout=subprocess.PIPE) as server:
        with client_of(server) as client:
            headers |= {"Authorization": "Bearer sesame", "X-Request-ID": "mine-1"}
            good = client.post("/v2/models/tiny/infer", content=body, headers=headers)
            odd = client.post(
                "/a%0Ab?token=sesame", content=b"pixels", headers={"X-Request-ID": 'a "b'}
            )
        server.process.terminate()
        log = server.process.stdout.read()
    made = odd.headers["X-Request-ID"]
    assert good.headers["X-Request-ID"] == "mine-1" and len(made) == 16
    assert "sesame" not in log and "pixels" not in log
    if style == "json":
        keys = ("request_id", "path", "status", "model", "version")
        assert [[json.loads(line)[key] for key in keys] for line in log.splitlines()] == [
            ["mine-1", "/v2/models/tiny/infer", 200, "tiny", "1"],
            [made, "/a%0Ab", 401, None, None],
        ]
    else:
        assert [[*x[1:6], x[7]] for x in map(str.split, log.splitlines())] == [
            ["mine-1", "127.0.0.1", "POST", "/v2/models/tiny/infer", "200", "tiny:1"],
            [made, "127.0.0.1", "POST", "/a%0Ab", "401", "-"],
        ]
