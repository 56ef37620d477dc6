"""The real server in a thread, which starts at once and can be given any model and limits."""

import socket
import threading
import time
from contextlib import contextmanager

from websockets.sync.client import connect

from vocaps.server.limits import Limits
from vocaps.server.run import create_server


@contextmanager
def running(model, token=None, port=0, **limits):
    """Gives the server's address."""
    server, listener = create_server(model, token, Limits(**limits)), socket.create_server(("127.0.0.1", port))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()


def connect_stream(client, query="", **options):
    return connect(f"ws://127.0.0.1:{client.base_url.port}/v1/stream?{query}", proxy=None, **options)


def wait_until_load(client, uploads, streams):
    """Return whether /health reports these counts before the retries run out."""
    for _ in range(500):
        health = client.get("/health").json()
        if health["uploads"] == uploads and health["streams"] == streams:
            return True
        time.sleep(0.02)
    return False
