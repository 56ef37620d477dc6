"""What the server refuses, so that its memory and queue stay bounded."""

import asyncio
from contextlib import ExitStack
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 500 * 10**6
    seconds: float = 14_400
    streams: int = 32
    queue: int = 16
    idle_seconds: float = 60
    """A client that sends nothing for this long loses its place."""
    header_seconds: float = 15
    """A new connection has this long to send its request's headers."""
    message_bytes: int = 1 << 20


@dataclass
class Load:
    """What is under way. Only the event loop changes it."""

    uploads: int = 0
    streams: int = 0


class UploadGate:
    """Admits a POST before its body is read, so that a full queue or a huge file costs nothing."""

    def __init__(self, app: ASGIApp, limits: Limits, load: Load) -> None:
        self._app, self._limits, self._load = app, limits, load
        self._too_large = f"the upload is larger than the limit of {limits.upload_bytes / 10**6:g} MB"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            await self._app(scope, receive, send)
        elif int(Headers(scope=scope).get("content-length", 0)) > self._limits.upload_bytes:
            await JSONResponse({"error": self._too_large}, 413)(scope, receive, send)
        elif self._load.uploads >= self._limits.queue:
            await JSONResponse({"error": "the server is busy"}, 503, {"Retry-After": "1"})(scope, receive, send)
        else:
            await self._admit(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        with ExitStack() as place:
            self._load.uploads += 1
            place.callback(self._leave)

            async def leave_and_send(message: Message) -> None:
                place.close()  # A client that has its answer may send its next file at once.
                await send(message)

            await self._app(scope, self._bounded(receive), leave_and_send)

    def _leave(self) -> None:
        self._load.uploads -= 1

    def _bounded(self, receive: Receive) -> Receive:
        received, complete = 0, False

        async def bounded() -> Message:
            nonlocal received, complete
            try:
                async with asyncio.timeout(None if complete else self._limits.idle_seconds):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "the upload stalled") from None
            received += len(message.get("body", b""))
            complete = not message.get("more_body", False)
            if received > self._limits.upload_bytes:
                raise HTTPException(413, self._too_large)
            return message

        return bounded
