import io
import json
import mimetypes
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest
from helpers import run_cli, serving, silence, voice, write_wav
from servers import connect_stream, running, wait_until_load
from websockets.exceptions import InvalidStatus

import vocaps
from vocaps.audio.encode import encode
from vocaps.results import columns

SAMPLE = {"file": ("mẫu.opus", vocaps.SAMPLE.read_bytes())}


@pytest.fixture(scope="module")
def server():
    with (
        serving("--max-upload-mb", 2, "--max-seconds", 30, "--max-streams", 2, "--max-queue", 2) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        yield client


def test_replies_have_the_clis_shapes(server, model):
    named = {"file": "mẫu.opus"}
    assert server.post("/v1/predict", files=SAMPLE).json() == model.predict(vocaps.SAMPLE).as_dict() | named
    assert server.post("/v1/timeline", files=SAMPLE).json() == [
        one.as_dict() | named for one in model.timeline(vocaps.SAMPLE)
    ]


@pytest.mark.parametrize("path", ["/v1/predict", "/v1/timeline"])
def test_bad_uploads_get_a_reason(server, tmp_path, path):
    long = write_wav(tmp_path / "long.wav", voice().repeat(4), 4000).read_bytes()
    for content, status, reason in (
        (b"junk", 422, "audio format"),
        (bytes(3_000_000), 413, "2 MB"),
        (long, 413, "30 s"),
    ):
        reply = server.post(path, files={"file": ("a.wav", content)})
        assert (reply.status_code, reason in reply.json()["error"]) == (status, True)
    assert server.post(path).json() == {"error": "file: Field required"}


def test_an_upload_with_no_stated_length_is_limited_too(server):
    parts = [b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', *[bytes(100_000)] * 25]
    assert (
        server.post(
            "/v1/predict", content=iter(parts), headers={"Content-Type": "multipart/form-data; boundary=x"}
        ).status_code
        == 413
    )


def test_a_full_queue_says_when_to_retry_and_dropped_uploads_free_it(server):
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.base_url.port))).sendall(
                b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n"
                b"Content-Type: multipart/form-data; boundary=x\r\n\r\n--x"
            )
        assert wait_until_load(server, 2, 0)
        reply = server.post("/v1/predict", files=SAMPLE)
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
    assert wait_until_load(server, 0, 0)
    assert server.post("/v1/predict", files=SAMPLE).status_code == 200


def test_a_stream_gives_updates_then_segments_and_the_overall_result(server, model, talk):
    pcm = (talk * 32767).astype("<i2")
    source = io.BytesIO(pcm.tobytes())
    with connect_stream(server) as socket:
        while chunk := source.read(3201):
            socket.send(chunk)
        socket.send("end")
        messages = [json.loads(message) for message in socket]
    own = model.stream()
    expected = own.feed(pcm) + own.finish()
    assert [one for one in messages if one["type"] == "segment"] == [
        {"type": "segment"} | one.as_dict() for one in expected
    ]
    assert messages[0]["type"] == "update"
    assert messages[-1] == {"type": "done", "duration": round(own.seconds, 3), "overall": own.prediction.as_dict()}


def test_an_empty_message_does_not_end_a_stream(server):
    with connect_stream(server, "live=false") as socket:
        for message in (bytes(32_000), b"", bytes(32_000), "end"):
            socket.send(message)
        assert [(one["type"], one["duration"]) for one in map(json.loads, socket)] == [("done", 2)]


@pytest.mark.parametrize("query", ["speakers=0", "speakers=many", "baseline=maybe", "min_confidence=2"])
def test_a_wrong_parameter_is_named(server, query):
    name, reply = query.partition("=")[0], server.post(f"/v1/timeline?{query}", files=SAMPLE)
    assert (reply.status_code, name in reply.json()["error"]) == (422, True)
    with connect_stream(server, query) as socket:
        assert name in json.loads(socket.recv())["error"]


def test_streams_are_limited_and_dropped_ones_are_freed(server):
    with connect_stream(server) as first, connect_stream(server) as second:
        assert wait_until_load(server, 0, 2)
        with connect_stream(server) as third:
            assert "limit of 2" in third.recv()
        for one in (first, second):
            one.send(bytes(64_000))
            one.socket.shutdown(socket.SHUT_RDWR)
    assert wait_until_load(server, 0, 0)
    with connect_stream(server, "rate=5") as wrong:
        assert "outside the limits" in wrong.recv()


def test_other_sites_pages_are_refused(server):
    assert server.post("/v1/predict", files=SAMPLE, headers={"Origin": "https://example.org"}).status_code == 403
    assert server.post("/v1/predict", files=SAMPLE, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert server.get("/health", headers={"Host": "example.org"}).status_code == 403
    with pytest.raises(InvalidStatus), connect_stream(server, origin="https://example.org"):
        pass


def test_a_token_is_required_beyond_loopback_and_checked(model):
    assert "needs a token" in run_cli("serve", "--host", "0.0.0.0").stderr
    with running(model, "secret") as url, httpx.Client(base_url=url, trust_env=False) as client:
        replies = [
            client.post("/v1/predict", files=SAMPLE, headers={"Authorization": f"Bearer {token}"})
            for token in ("wrong", "secret")
        ]
        assert [reply.status_code for reply in replies] == [401, 200]
        assert replies[0].json() == {"error": "the token is wrong"}
        assert client.get("/health").json()["needs_token"]
        with pytest.raises(InvalidStatus), connect_stream(client):
            pass
        with connect_stream(client, "token=secret") as socket:
            socket.send("end")
            assert json.loads(socket.recv())["type"] == "done"


@pytest.mark.parametrize("path", ["/v1/predict", "/v1/timeline"])
def test_two_files_in_one_request_are_refused(server, path):
    reply = server.post(path, files=[*SAMPLE.items()] * 2)
    assert (reply.status_code, "not 2" in reply.json()["error"]) == (422, True)


def test_a_timeline_takes_a_transcript_and_the_models_options(server, model):
    srt = "1\n00:00:00,000 --> 00:00:02,000\nXin chào\n"
    reply = server.post(
        "/v1/timeline?speakers=1&baseline=false", files=SAMPLE | {"transcript": ("a.srt", srt.encode())}
    )
    expected = model.timeline(vocaps.SAMPLE, transcript=[(0, 2, "Xin chào")], speakers=1, baseline=False)
    assert reply.json() == [one.as_dict() | {"file": "mẫu.opus"} for one in expected]
    refused = server.post("/v1/timeline", files=SAMPLE | {"transcript": ("notes.csv", b"a,b\n1,2\n")})
    assert (refused.status_code, refused.json()["error"].startswith("notes.csv")) == (422, True)
    assert "track 3" in server.post("/v1/timeline?track=3", files=SAMPLE).json()["error"]


def test_speech_without_a_transcript_line_is_still_a_segment(server, talk):
    files = {"file": ("a.flac", encode(talk, "flac", "flac")), "transcript": ("a.csv", b"start,end,text\n0.5,3,Hi")}
    segments = server.post("/v1/timeline", files=files).json()
    assert segments[0]["text"] == "Hi"
    assert segments[-1]["text"] is None
    assert segments[-1]["emotion"] is not None


def test_a_skipped_cue_is_reported_in_warnings(server):
    srt = b"1\n00:00:00,000 --> 00:00:02,500\nHi\n\n2\n00:00:02,000 --> 00:00:01,000\nBackward\n"
    files = SAMPLE | {"transcript": ("a.srt", srt)}
    segment = server.post("/v1/timeline", files=files).json()[0]
    page_reply = server.post("/v1/page/recording", files=files, data={"name": "a.opus"}).json()
    assert "skipped" in " ".join(segment["warnings"])
    assert page_reply["warnings"] == segment["warnings"]


@pytest.fixture(scope="module")
def call_files(tmp_path_factory):
    channels = [np.append(voice(), silence(4))[:96_000], np.append(silence(3), voice(0.9))[:96_000]]
    path = write_wav(tmp_path_factory.mktemp("call") / "call.wav", np.stack(channels, axis=1))
    return {"file": (path.name, path.read_bytes())}


def test_a_two_channel_call_is_not_mixed_by_default(server, call_files):
    timeline_segments = server.post("/v1/timeline", files=call_files).json()
    page_segments = server.post("/v1/page/recording", files=call_files, data={"name": "a"}).json()["segments"]
    for segments in (timeline_segments, page_segments):
        assert {segment["channel"]: segment["speaker"] for segment in segments} == {0: "1", 1: "2"}


def test_per_channel_false_mixes_a_call(server, call_files):
    segments = server.post("/v1/timeline?per_channel=false", files=call_files).json()
    assert {segment["channel"] for segment in segments} == {None}


@pytest.mark.parametrize(("query", "per_channel"), [("", True), ("per_channel=false", False)])
def test_predict_passes_per_channel_to_the_model(server, model, call_files, query, per_channel):
    expected = model.predict(call_files["file"][1], per_channel=per_channel)
    assert server.post(f"/v1/predict?{query}", files=call_files).json()["scores"] == expected.as_dict()["scores"]


def test_a_client_that_stalls_in_its_headers_is_dropped_but_a_stream_is_not(model):
    with running(model, header_seconds=1, idle_seconds=2) as url, httpx.Client(base_url=url) as client:
        starts = b"", b"POST /v1/predict HTTP/1.1\r\nHost: loc", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
        with connect_stream(client, "live=false") as live, ExitStack() as stack:
            address = "127.0.0.1", client.base_url.port
            stalled = [stack.enter_context(socket.create_connection(address, 30)) for _ in starts]
            for connection, start in zip(stalled, starts, strict=True):
                connection.sendall(start)
            assert stalled[-1].recv(12) == b"HTTP/1.1 200"
            stalled[-1].sendall(b"GET /he")
            for _ in range(10):
                live.send(bytes(3200))
                time.sleep(0.25)
            live.send("end")
            assert json.loads(live.recv())["type"] == "done"
            assert [connection.makefile("rb").read()[-1:] for connection in stalled] == [b"", b"", b"}"]


@pytest.fixture
def watched(monkeypatch):
    """A model on two cores that counts its inferences, and holds each until `go` is set."""
    model, lock = vocaps.load(jobs=2), threading.Lock()
    model.go, model.calls, model.now, model.most = threading.Event(), 0, 0, 0
    really_infer = model.classifier.infer

    def infer(samples):
        with lock:
            model.calls, model.now = model.calls + 1, model.now + 1
            model.most = max(model.most, model.now)
        model.go.wait(60)
        time.sleep(0.02)
        with lock:
            model.now -= 1
        return really_infer(samples)

    monkeypatch.setattr(model.classifier, "infer", infer)
    yield model
    model.go.set()


def sentences(count):
    return encode(np.tile(np.append(voice(), silence(1)), count), codec="pcm_s16le")


def test_work_stops_when_its_client_leaves(watched):
    with running(watched) as url, httpx.Client(base_url=url, trust_env=False) as client:
        request = client.build_request("POST", "/v1/predict", files={"file": ("a.wav", sentences(150))})
        headers = b"".join(b"%s: %s\r\n" % pair for pair in request.headers.raw)
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
            connection.sendall(b"POST /v1/predict HTTP/1.1\r\n" + headers + b"\r\n" + request.read())
            while not watched.calls:
                time.sleep(0.01)
        assert wait_until_load(client, 1, 0)
        watched.go.set()
        assert wait_until_load(client, 0, 0)
    assert watched.calls < 50


def test_uploads_and_streams_together_run_at_most_jobs_inferences(watched):
    watched.go.set()
    with running(watched) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:

        def upload():
            return client.post("/v1/predict", files={"file": ("a.wav", sentences(6))}).status_code

        with ThreadPoolExecutor(4) as pool, connect_stream(client, "format=f32le") as live:
            replies = [pool.submit(upload) for _ in range(4)]
            for chunk in [*np.array_split(voice(), 8), "end"]:
                live.send(chunk if isinstance(chunk, str) else chunk.tobytes())
            assert json.loads(list(live)[-1])["type"] == "done"
            assert [reply.result() for reply in replies] == [200] * 4
    assert watched.most == 2


def test_a_long_upload_does_not_hold_up_a_stream_on_one_core(watched):
    watched.jobs = 1
    with (
        running(watched) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(1) as pool,
        connect_stream(client) as live,
    ):
        reply = pool.submit(client.post, "/v1/predict", files={"file": ("a.wav", sentences(60))})
        while not watched.calls:
            time.sleep(0.01)
        live.send(bytes(16_000))
        watched.go.set()
        assert json.loads(live.recv())["type"] == "update"
        assert watched.calls < 30
        assert reply.result().status_code == 200


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(model, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")
    with running(model) as url, httpx.Client(base_url=url, trust_env=False) as client:
        assert client.get("/static/page/main.js").headers["Content-Type"].startswith("text/javascript")
        assert client.get("/static/page/%2E%2E/app.py").status_code == 404


def test_openapi_has_the_results_fields_with_units_examples_errors_and_the_token(server):
    api = server.get("/openapi.json").json()
    schemas = api["components"]["schemas"]
    assert set(api["paths"]) == {"/v1/predict", "/v1/timeline", "/v1/stream", "/health"}
    for kind in (vocaps.Prediction, vocaps.Segment):
        described = schemas[kind.__name__]
        assert list(described["properties"]) == list(described["examples"][0]) == list(columns(kind))
    assert "Seconds" in schemas["Segment"]["properties"]["start"]["description"]
    assert all(schemas[name]["examples"] for name in ("Error", "StreamSegment", "StreamDone", "StreamError"))
    assert api["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    route = api["paths"]["/v1/timeline"]["post"]
    assert {"speakers", "baseline", "per_channel", "track"} < {one["name"] for one in route["parameters"]}
    assert route["responses"]["422"]["content"]["application/json"]["schema"]["$ref"].endswith("/Error")
