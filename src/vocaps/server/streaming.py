"""The WebSocket: raw PCM in, segments out. docs/server.md has the protocol."""

import asyncio
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from dataclasses import replace

from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from vocaps.audio.pcm import PcmReader
from vocaps.audio.pcm_validation import PcmFormatError
from vocaps.errors import VocapsError
from vocaps.inference.model import Model
from vocaps.results import Segment
from vocaps.server import schemas
from vocaps.server.limits import Limits, Load
from vocaps.server.parameters import check_names
from vocaps.server.replies import ReplyQueue
from vocaps.viewer.downloads import downloads

STREAM_QUERY_NAMES = (*schemas.StreamQuery.model_fields, "name", "token")

_NORMAL_CLOSURE, _BAD_INPUT, _TRY_AGAIN_LATER = 1000, 1008, 1013


async def serve_stream(socket: WebSocket, model: Model, workers: Executor, limits: Limits, load: Load) -> None:
    await socket.accept()
    replies = ReplyQueue(socket)
    with suppress(WebSocketDisconnect), ExitStack() as cleanup:
        cleanup.callback(replies.cancel)
        if load.streams >= limits.streams:
            replies.put_message({"type": "error", "error": f"the limit of {limits.streams} open streams is reached"})
            await replies.close(_TRY_AGAIN_LATER, limits.idle_seconds)
            return
        load.streams += 1
        try:
            await _handle_stream_messages(socket, replies, model, workers, limits)
        except VocapsError as error:
            replies.put_message({"type": "error", "error": str(error)})
            await replies.close(_BAD_INPUT, limits.idle_seconds)
        else:
            await replies.close(_NORMAL_CLOSURE, limits.idle_seconds)
        finally:
            load.streams -= 1


async def _handle_stream_messages(
    socket: WebSocket, replies: ReplyQueue, model: Model, workers: Executor, limits: Limits
) -> None:
    query = _parse_query(socket)
    stream = model.stream(**query.model_dump(exclude={"format"}))
    reader = PcmReader(query.format)
    loop = asyncio.get_running_loop()
    # The web page names its session, and so asks for the files that it offers as downloads.
    name = socket.query_params.get("name")
    named_segments = []

    def queue_segments(segments: list[Segment]) -> None:
        for segment in segments:
            if name and segment.final:
                named_segments.append(replace(segment, file=name))
            replies.put_message({"type": "segment" if segment.final else "update"} | segment.as_dict())

    stream_error = None
    try:
        while (chunk := await _receive_chunk(socket, limits.idle_seconds)) is not None:
            queue_segments(await loop.run_in_executor(workers, stream.feed, reader.read(chunk)))
            if stream.seconds > limits.seconds:
                raise VocapsError(f"the stream is longer than the limit of {limits.seconds:g} s")
    except PcmFormatError:
        raise
    except VocapsError as error:
        stream_error = error  # Send the segments of the valid audio first.
    queue_segments(await loop.run_in_executor(workers, stream.finish))
    if stream_error:
        raise stream_error
    overall = replace(stream.prediction, file=name)
    done = {"type": "done", "duration": round(stream.seconds, 3), "overall": overall.as_dict()}
    if name:
        done["downloads"] = await loop.run_in_executor(workers, downloads, model.labels, overall, named_segments)
    replies.put_message(done)


def _parse_query(socket: WebSocket) -> schemas.StreamQuery:
    check_names(socket.query_params, "query parameter", STREAM_QUERY_NAMES)
    try:
        return schemas.StreamQuery.model_validate(dict(socket.query_params))
    except ValidationError as error:
        raise VocapsError(schemas.problems(error.errors())) from error


async def _receive_chunk(socket: WebSocket, timeout: float) -> bytes | None:
    """Return the next binary message, or None for the text "end"."""
    try:
        async with asyncio.timeout(timeout):
            message = await socket.receive()
    except TimeoutError:
        raise VocapsError(f"nothing was sent for {timeout:g} s") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect(message["code"])
    if message.get("text") not in (None, "end"):
        raise VocapsError('send audio as binary messages, then the text "end"')
    return message.get("bytes")
