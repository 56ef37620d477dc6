"""Send a WebSocket's replies from a separate task, so that a client that is not reading can still send audio."""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

_MAX_BACKLOG_FOR_UPDATES = 64


class ReplyQueue:
    """Sends messages in order, and drops provisional updates while the client has a backlog.

    Other messages are never dropped. The limit on a stream's duration bounds their number.
    """

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._messages: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._close_code = 1000
        self._sender = asyncio.create_task(self._send_messages())

    def put_message(self, message: dict[str, Any]) -> None:
        if message["type"] != "update" or self._messages.qsize() < _MAX_BACKLOG_FOR_UPDATES:
            self._messages.put_nowait(message)

    async def close(self, code: int, timeout: float) -> None:
        """Send the backlog and close with `code`. Return early if the client reads nothing for `timeout` seconds."""
        self._close_code = code
        self._messages.shutdown()
        while not self._sender.done():
            backlog_size = self._messages.qsize()
            await asyncio.wait([self._sender], timeout=timeout)
            if not self._sender.done() and self._messages.qsize() == backlog_size:
                return
        self._sender.result()

    def cancel(self) -> None:
        self._sender.cancel()

    async def _send_messages(self) -> None:
        with suppress(WebSocketDisconnect):
            with suppress(asyncio.QueueShutDown):
                while True:
                    await self._socket.send_json(await self._messages.get())
            await self._socket.close(self._close_code)
