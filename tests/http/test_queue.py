"""Batching and overload, with a model that is held still so that nothing depends on timing."""

import asyncio
import threading
from contextlib import closing

import httpx
import numpy as np
import pytest

from benchmarks.client import binary_request
from serving import UserError
from serving.http import bodies, service
from serving.http.app import build_app
from serving.http.repository import Repository
from tests.http.models import assert_logits, eventually, puzzles


@pytest.fixture
def held(root):
    """A service whose model waits for `go`, lists its batches, and fails on a black context."""
    with closing(service.Service(Repository(root), capacity=3)) as served:
        model = served.repository.get("tiny")
        run, served.go, served.batches = model.run, threading.Event(), []

        def gated(inputs):
            served.batches.append(inputs["candidates"].shape[:2])
            assert served.go.wait(60)
            if not inputs["context"].any(axis=(1, 2, 3)).all():
                raise RuntimeError("a black context")
            return run(inputs)

        model.run = gated
        yield served
        served.go.set()


def submit_behind_one(held, requests):
    with closing(service.Batcher(held.metrics)) as batcher:
        model = held.repository.get("tiny")
        batcher.submit(model, puzzles())
        eventually(lambda: held.batches)
        futures = [batcher.submit(model, inputs) for inputs in requests]
        held.go.set()
    return futures


def test_waiting_requests_run_together_and_each_gets_its_own_rows(held):
    cases = [(1, 2, 8), (2, 4, 3), (4, 6, 8), (7, 8, 3), (0, 12, 8), (8, 9, 8)]
    futures = submit_behind_one(held, [puzzles(*case) for case in cases])
    assert held.batches == [(1, 8), (4, 8), (3, 3), (12, 8)]
    for future, case in zip(futures, cases, strict=True):
        assert_logits(future.result()["logits"], *case)


def test_a_request_that_fails_in_the_model_fails_alone(held):
    black = {name: np.zeros_like(x) for name, x in puzzles().items()}
    first, bad, last = submit_behind_one(held, [puzzles(1), black, puzzles(2)])
    assert held.batches[1] == (3, 8)
    assert_logits(first.result()["logits"], 1)
    assert_logits(last.result()["logits"], 2)
    with pytest.raises(UserError, match="a black context"):
        bad.result()


def talk(held, conversation):
    async def main():
        transport = httpx.ASGITransport(build_app(held))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            body, headers = binary_request(puzzles())

            def post(content=body):
                sent = client.post("/v2/models/tiny/infer", content=content, headers=headers)
                return asyncio.create_task(sent)

            await asyncio.wait_for(conversation(client, post), 60)

    asyncio.run(main())


async def stalled(first=b"{"):
    yield first
    await asyncio.Event().wait()


def test_a_full_queue_gets_503_before_the_body_is_read_and_then_recovers(held):
    async def conversation(client, post):
        admitted = [post() for _ in range(3)]
        while "serving_queue_length 3.0" not in (await client.get("/metrics")).text:
            await asyncio.sleep(0.01)
        refused = await post(stalled())
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert (await client.get("/v2/health/ready")).json() == {"live": True, "ready": True}
        held.go.set()
        assert [(await task).status_code for task in admitted] == [200] * 3
        assert (await post()).status_code == 200
        held.draining = True
        assert (await client.get("/v2/health/ready")).status_code == 503

    talk(held, conversation)


def test_stalled_uploads_hold_no_place_but_do_hold_memory_until_they_end(held, monkeypatch):
    held._everyone.room = 1_000_000
    held.go.set()

    async def conversation(client, post):
        slow = [post(stalled(bytes(100_000))) for _ in range(5)]
        assert (await post()).status_code == 200
        assert (await post(bytes(600_000))).status_code == 503
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
        monkeypatch.setattr(bodies, "UPLOAD_SECONDS", 0.01)
        assert (await post(stalled(bytes(600_000)))).status_code == 408
        assert (await post(bytes(600_000))).status_code == 400

    talk(held, conversation)
