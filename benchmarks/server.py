"""The server under load, on loopback. The clients share its two cores. Run it on an idle machine.

python benchmarks/server.py CORPORA
"""

import argparse
import http.client
import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import psutil
from timing import FORMATS, VOCAPS, reading
from websockets.sync.client import connect

from vocaps.audio.encode import encode

CLIENTS, LOAD_SECONDS, STREAMS, STREAM_SECONDS = 32, 30, 20, 20


def post(connection: http.client.HTTPConnection, content: bytes, path: str = "/v1/predict") -> tuple[int, bytes, float]:
    body = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + content
    body += b'\r\n--cut\r\nContent-Disposition: form-data; name="name"\r\n\r\na' * ("page" in path) + b"\r\n--cut--\r\n"
    started = time.perf_counter()
    connection.request("POST", path, body, {"Content-Type": "multipart/form-data; boundary=cut"})
    reply = connection.getresponse()
    return reply.status, reply.read(), time.perf_counter() - started


def crowd(port: int, clip: bytes, expected: bytes) -> Counter:
    connection, outcomes, end = (
        http.client.HTTPConnection("127.0.0.1", port),
        Counter(),
        time.monotonic() + LOAD_SECONDS,
    )
    while time.monotonic() < end:
        status, body, _ = post(connection, clip)
        outcomes["right" if body == expected else status] += 1
        time.sleep(0.1 * (status == 503))
    return outcomes


def live(port: int, samples: np.ndarray, offset: float) -> list[float]:
    """Send 100 ms chunks in real time. Gives the delay from each fourth chunk to the update that it brings."""
    delays, start = [], time.monotonic() + offset
    with connect(f"ws://127.0.0.1:{port}/v1/stream?format=f32le", proxy=None) as socket:
        for number, chunk in enumerate(samples.reshape(-1, 1600), 1):
            time.sleep(max(0, (due := start + number / 10) - time.monotonic()))
            socket.send(chunk.tobytes())
            if number % 4 == 0:
                while json.loads(socket.recv(10))["type"] != "update":
                    pass
                delays.append(time.monotonic() - due)
    return delays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    speech = reading(parser.parse_args().corpora, 600)
    clip = encode(speech[16_000:64_000], *FORMATS["wav"])
    with (
        subprocess.Popen([*VOCAPS, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        try:
            port = int(server.stderr.readline().rsplit(":")[-1])
            connection = http.client.HTTPConnection("127.0.0.1", port)
            replies = [post(connection, clip) for _ in range(300)]
            print(f"One client, 3 s clips: p95 {1000 * np.percentile([reply[2] for reply in replies], 95):.1f} ms")

            clients, memory = [pool.submit(crowd, port, clip, replies[0][1]) for _ in range(CLIENTS)], []
            for _ in range(6):
                time.sleep(LOAD_SECONDS / 6)
                memory.append(round(psutil.Process(server.pid).memory_info().rss / 1e6))
            print(
                f"{CLIENTS} clients: {dict(sum((one.result() for one in clients), Counter()))}; MB over time: {memory}"
            )

            parts = speech.reshape(-1, STREAM_SECONDS * 16_000)[:STREAMS]
            delays = 1000 * np.concatenate(
                list(pool.map(live, [port] * STREAMS, parts, np.linspace(0.5, 0.9, STREAMS)))
            )
            print(
                f"{STREAMS} live streams: update delay median {np.median(delays):.0f} ms, worst {delays.max():.0f} ms"
            )

            long = encode(np.tile(speech, 6), *FORMATS["wav"])
            uploads = [
                pool.submit(post, http.client.HTTPConnection("127.0.0.1", port), long, "/v1/timeline") for _ in range(4)
            ]
            delays = 1000 * np.array(live(port, parts[0], 0.5))
            print(
                f"A live stream beside {len(uploads)} uploads of an hour: "
                f"update delay median {np.median(delays):.0f} ms, worst {delays.max():.0f} ms"
            )
            wait(uploads)

            for kind, codec in FORMATS.items():
                files = [encode(speech[: seconds * 16_000], *codec) for seconds in (60, 600)]
                for route in ("/v1/predict", "/v1/timeline", "/v1/page/recording"):
                    replies = [post(http.client.HTTPConnection("127.0.0.1", port), file, route) for file in files]
                    assert all(status == 200 for status, *_ in replies)
                    print(f"{route}, {kind}: 1 minute {replies[0][2]:.2f} s, 10 minutes {replies[1][2]:.2f} s")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
