"""Who may use the server: this machine or a holder of the token, and never another site's page."""

import ipaddress
import secrets
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_QUERY_TOKEN_KEY = "vocaps.query_token"


def redact_query_token(scope: Scope) -> Scope:
    """Return `scope` with the value of `?token=` moved out of `query_string`, to where only `AccessGuard` reads it."""
    query = QueryParams(scope.get("query_string", b""))
    # A misnamed parameter, such as `access_token`, is rejected later but holds the same secret.
    secret_names = {name for name in query if "token" in name.lower()}
    if not secret_names:
        return scope
    redacted_items = [(name, "REDACTED" if name in secret_names else value) for name, value in query.multi_items()]
    return {**scope, "query_string": urlencode(redacted_items).encode(), _QUERY_TOKEN_KEY: query.get("token", "")}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class AccessGuard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (refusal := self._refusal(HTTPConnection(scope))):
            await self._app(scope, receive, send)
        else:
            await (refusal if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        name, _, port = host.rpartition(":")
        # A page can point its own domain at 127.0.0.1, but its requests still name that domain.
        # With a token, that gains it nothing, and the server may go by any name.
        if not self._token and not is_loopback(name if port.isdigit() else host):
            return JSONResponse({"error": "this server answers only to localhost"}, 403)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"error": "pages from other sites may not use this server"}, 403)
        if self._token and request.scope["path"].startswith("/v1/"):
            given = _given_token(request)
            if not secrets.compare_digest(given, self._token.encode()):
                reason = "the token is wrong" if given else "send the server's token as a bearer token"
                return JSONResponse({"error": reason}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _given_token(request: HTTPConnection) -> bytes:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return given.encode("latin-1").strip()  # The bytes that were sent, which is how Starlette decoded them.
    # A browser cannot set headers on a WebSocket.
    return request.scope.get(_QUERY_TOKEN_KEY, "").encode() if request.scope["type"] == "websocket" else b""
