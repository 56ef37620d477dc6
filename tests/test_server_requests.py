"""Requests and streams that the server would misread, clients that do not read, and tracing."""

import asyncio
import json
import socket
from contextlib import suppress
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
import pytest
from helpers import voice
from opentelemetry import trace
from servers import connect_stream, running, wait_until_load
from websockets.exceptions import ConnectionClosed

import vocaps
from vocaps.audio.encode import encode
from vocaps.server.limits import Limits
from vocaps.server.replies import ReplyQueue
from vocaps.server.run import create_server

FILE_PART = ("file", ("a.opus", vocaps.SAMPLE.read_bytes()))
UPLOAD_PATHS = ["/v1/predict", "/v1/timeline", "/v1/page/recording"]


@pytest.fixture(scope="module")
def client(model):
    with running(model) as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


def get_error(response):
    assert response.status_code == 422
    return response.json()["error"]


@pytest.mark.parametrize("path", UPLOAD_PATHS)
def test_unknown_query_parameter_lists_valid_names(client, path):
    error = get_error(client.post(f"{path}?confidence=0.5", files=[FILE_PART]))
    assert error.startswith("unknown query parameter 'confidence'; valid query parameters: baseline, min_confidence")


@pytest.mark.parametrize("path", ["/health", "/v1/page/limits", "/v1/stream"])
def test_unknown_query_parameter_is_rejected_on_get_routes(client, path):
    assert "unknown query parameter 'verbose'" in get_error(client.get(f"{path}?verbose=1"))


@pytest.mark.parametrize("path", UPLOAD_PATHS)
def test_unknown_form_field_lists_valid_names(client, path):
    error = get_error(client.post(path, files=[FILE_PART, ("turns", ("a.rttm", b""))]))
    assert error.startswith("unknown form field 'turns'; valid form fields: file")


def test_option_sent_as_form_field_is_rejected(client):
    error = get_error(client.post("/v1/timeline", files=[FILE_PART], data={"speakers": "2"}))
    assert "'speakers' must be sent as a query parameter" in error


def test_transcript_sent_as_query_parameter_is_rejected(client):
    error = get_error(client.post("/v1/timeline?transcript=a.srt", files=[FILE_PART]))
    assert "'transcript' must be sent as a form field" in error


def test_repeated_query_parameter_is_rejected(client):
    error = get_error(client.post("/v1/timeline?speakers=1&speakers=2", files=[FILE_PART]))
    assert "'speakers' must be sent once, not 2 times" in error


@pytest.mark.parametrize(
    ("query", "expected_problem"),
    [("sample_rate=8000", "unknown query parameter 'sample_rate'"), ("rate=8000&rate=16000", "not 2 times")],
)
def test_stream_rejects_unknown_or_repeated_parameter(client, query, expected_problem):
    with connect_stream(client, query) as websocket:
        error = json.loads(websocket.recv())["error"]
    assert expected_problem in error
    assert "valid query parameters: baseline, format, live" in error


def test_stream_rejects_a_container(client):
    content = encode(voice(), "webm", "libopus")
    with connect_stream(client) as websocket:
        websocket.send(content[:2])
        websocket.send(content[2:])
        assert "WebM" in json.loads(websocket.recv())["error"]


def test_invalid_samples_do_not_discard_earlier_segments(client):
    with connect_stream(client, "format=f32le&live=false") as websocket:
        websocket.send(voice().tobytes())
        websocket.send(np.float32("nan").tobytes())
        assert json.loads(websocket.recv())["type"] == "segment"


def test_unanswered_pings_do_not_close_a_stream(model):
    assert create_server(model, None, Limits()).config.ws_ping_timeout is None


@pytest.fixture
def verbose_model(model):
    """A model whose stream returns 100 kB of updates and one final segment for each chunk."""
    update = vocaps.Segment(None, None, "1", 0, 1, "x" * 10_000, 1, {}, final=False)
    segment = vocaps.Segment(None, None, "1", 0, 1, "anger", 1, {})
    stream = SimpleNamespace(
        feed=lambda samples: [update] * 10 + [segment], finish=list, seconds=1, prediction=model.stream().prediction
    )
    return SimpleNamespace(jobs=1, labels=model.labels, stream=lambda **options: stream)


def send_without_reading(websocket):
    """Send more than the TCP buffers hold, which blocks if the server stops reading while its replies are unread."""
    websocket.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
    for _ in range(300):
        websocket.send(bytes(100_000))


def test_client_that_reads_last_receives_every_segment(verbose_model):
    with (
        running(verbose_model) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
        connect_stream(client) as websocket,
    ):
        send_without_reading(websocket)
        websocket.send("end")
        message_types = [json.loads(message)["type"] for message in websocket]
    assert message_types.count("segment") == 300
    assert message_types.count("update") < 3000
    assert message_types[-1] == "done"


def test_client_that_neither_sends_nor_reads_is_dropped(verbose_model):
    with (
        running(verbose_model, idle_seconds=0.5) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
        connect_stream(client, close_timeout=0) as websocket,
    ):
        with suppress(ConnectionClosed):
            send_without_reading(websocket)
        assert wait_until_load(client, uploads=0, streams=0)


def test_updates_do_not_accumulate_without_bound():
    websocket = mock.AsyncMock()

    async def queue_updates():
        replies = ReplyQueue(websocket)
        for _ in range(1000):
            replies.put_message({"type": "update"})
        await replies.close(1000, timeout=60)

    asyncio.run(queue_updates())
    assert websocket.send_json.await_count < 100


def test_documented_sample_streams_to_completion(client, capsys):
    route = client.get("/openapi.json").json()["paths"]["/v1/stream"]["get"]
    source = route["x-codeSamples"][0]["source"].replace(":8000/", f":{client.base_url.port}/")
    with mock.patch.dict("os.environ", no_proxy="*"):
        exec(source, {"chunks": [bytes(32_000)] * 20})
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["duration"] == 20


@pytest.fixture
def tracer_provider(monkeypatch):
    """A stub of the global OpenTelemetry provider, whose `mock_calls` hold all span data."""
    provider = mock.MagicMock()
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider


def test_tracing_does_not_export_the_token(model, tracer_provider):
    with running(model, "s3cret") as url, httpx.Client(base_url=url, trust_env=False) as client:
        for name in ("token", "%74oken", "access_token"):
            client.get(f"/v1/stream?rate=8000&{name}=s3cret")
        with connect_stream(client, "token=s3cret") as websocket:
            websocket.send("end")
            assert json.loads(websocket.recv())["type"] == "done"
    span_data = str(tracer_provider.mock_calls)
    assert "rate=8000&token=REDACTED" in span_data
    assert "s3cret" not in span_data
