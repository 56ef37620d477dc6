"""Listening on a socket."""

import asyncio
import socket
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from vocaps.errors import VocapsError
from vocaps.inference.model import Model
from vocaps.progress import log
from vocaps.server.access import is_loopback
from vocaps.server.app import create_app
from vocaps.server.limits import Limits


def run(model: Model, host: str, port: int, token: str | None, limits: Limits) -> None:
    token = token and token.strip()  # No header can carry space around it.
    if not token and not is_loopback(host):
        raise VocapsError(f"listening on {host} needs a token: set VOCAPS_TOKEN or give --token")
    model.classifier.check_installed()
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        raise VocapsError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    # Connections inherit this. Without it, a reply's body waits 40 ms for the ack of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
    create_server(model, token, limits).run([listener])


def create_server(model: Model, token: str | None, limits: Limits) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(model, token, limits),
        http=_protocol_with_deadlines(limits),
        ws=_create_websocket_protocol(limits),
        # A client that is not reading cannot answer pings. `limits.idle_seconds` detects dead peers instead.
        ws_ping_timeout=None,
        log_level="warning",
        access_log=False,  # It would hold the tokens of WebSocket addresses.
        ws_max_size=limits.message_bytes,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


def _create_websocket_protocol(limits: Limits) -> type[asyncio.Protocol]:
    """Give a client `limits.idle_seconds` to read the last replies, then abort the connection.

    uvicorn only closes the transport, which stays open for as long as it has unsent data.
    """

    class Protocol(WebSocketsSansIOProtocol):
        _abort_timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self.close_timeout = limits.idle_seconds

        def on_task_complete(self, task: asyncio.Task[None]) -> None:
            super().on_task_complete(task)
            if not self.disconnected:
                self._abort_timer = self.loop.call_later(limits.idle_seconds, self.transport.abort)

        def connection_lost(self, exc: Exception | None) -> None:
            if self._abort_timer:
                self._abort_timer.cancel()
            super().connection_lost(exc)

    return Protocol


def _protocol_with_deadlines(limits: Limits) -> type[asyncio.Protocol]:
    """uvicorn itself waits for ever for a request's headers, once a byte of them has come or if none has."""

    class Protocol(H11Protocol):
        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._expect_request(limits.header_seconds)

        def on_response_complete(self) -> None:
            # Longer, since the rest of a refused upload may have to arrive before its client reads the refusal.
            self._expect_request(limits.idle_seconds)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            if self._timer:
                self._timer.cancel()
            super().connection_lost(exc)

        def _expect_request(self, seconds: float) -> None:
            if self._timer:
                self._timer.cancel()
            self._timer = self.loop.call_later(seconds, self._close_unless_in_use, self.cycle)

        def _close_unless_in_use(self, last_request: object) -> None:
            # A connection that became a WebSocket has left `connections`.
            if self.cycle is last_request and self in self.connections:
                self.transport.close()

    return Protocol
