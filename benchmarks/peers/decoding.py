"""The floor under any system: PyAV decodes every file of a folder, in two processes, and does nothing else.

python decoding.py FOLDER
"""

import multiprocessing
import sys
from pathlib import Path

import av


def decode(path: Path) -> int:
    with av.open(path, container_options={"max_probe_packets": "1"}) as file:
        file.streams.audio[0].thread_count = 1
        return sum(frame.samples for frame in file.decode(audio=0))


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.map(decode, sorted(Path(sys.argv[1]).iterdir()), 16)))
