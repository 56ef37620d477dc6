"""What the OpenAPI description says beyond the shapes in `schemas`."""

from typing import Any

from vocaps.server import schemas

DESCRIPTION = """Emotion in speech. Times are in seconds, and scores, arousal and valence run from 0 to 1.

Send a recording as the multipart field `file`. A refusal has a status of 400 or more, and a JSON body with `error`.

If the server was started with a token, every route under /v1/ needs the header `Authorization: Bearer TOKEN`.
A WebSocket may use `?token=TOKEN` instead."""

_TOKEN = {"type": "http", "scheme": "bearer", "description": "The server's --token or VOCAPS_TOKEN, if it has one."}

_REFUSALS = {
    400: "The request is not a valid multipart form.",
    401: "The token is missing or wrong.",
    403: "The Host or Origin is not this server.",
    408: "The upload stalled.",
    413: "The upload is too large, or its audio too long.",
    422: "A query parameter or form field is unknown, repeated or invalid, or the file is not audio.",
    503: "The queue is full. Retry-After says when to try again.",
}

PREDICT_SAMPLE = "-F file=@call.m4a http://127.0.0.1:8000/v1/predict"
TIMELINE_SAMPLE = "-F file=@call.m4a -F transcript=@call.srt 'http://127.0.0.1:8000/v1/timeline?speakers=2'"
_STREAM_SAMPLE = """from threading import Thread

from websockets.sync.client import connect

def send_audio(socket, chunks):
    for chunk in chunks:  # bytes of mono PCM, without a header
        socket.send(chunk)
    socket.send("end")

# No ping timeout: a ping waits behind audio that is sent faster than real time.
with connect("ws://127.0.0.1:8000/v1/stream?rate=16000&format=s16le", ping_timeout=None) as socket:
    Thread(target=send_audio, args=(socket, chunks), daemon=True).start()
    for message in socket:
        print(message)"""


def complete(description: dict[str, Any]) -> None:
    """Add the token and the examples, whose nulls FastAPI would drop and whose fields it would sort."""
    description["components"]["securitySchemes"] = {"token": _TOKEN}
    for name, example in schemas.EXAMPLES.items():
        description["components"]["schemas"][name]["examples"] = [example]


def _extra(language: str, sample: str) -> dict[str, Any]:
    # The empty requirement says that a server may run without a token.
    return {"security": [{"token": []}, {}], "x-codeSamples": [{"lang": language, "source": sample}]}


def upload_route(reply: Any, curl_arguments: str) -> dict[str, Any]:
    """The keyword arguments of a route that takes a recording."""
    return {
        "response_model": reply,
        "responses": {status: {"model": schemas.Error, "description": text} for status, text in _REFUSALS.items()},
        "openapi_extra": _extra("Shell", f'curl -H "Authorization: Bearer $VOCAPS_TOKEN" {curl_arguments}'),
    }


STREAM_ROUTE: dict[str, Any] = {
    "status_code": 426,
    "response_model": schemas.Error,
    "response_description": "The request was not for a WebSocket.",
    "responses": {
        "default": {
            "model": schemas.StreamSegment | schemas.StreamDone | schemas.StreamError,
            "description": "The WebSocket's messages from the server.",
        }
    },
    "openapi_extra": _extra("Python", _STREAM_SAMPLE) | {"x-websocket": True},
}
