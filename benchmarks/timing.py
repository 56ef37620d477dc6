"""Timing whole commands, and making audio to time them on."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from stitching import conversations

from vocaps import audio
from vocaps.audio.encode import encode
from vocaps.corpus import load_corpus

VOCAPS = [sys.executable, "-m", "vocaps"]
FORMATS = {
    "wav": ("wav", "pcm_s16le"),
    "mp3": ("mp3", "libmp3lame", 44_100, 64_000),
    "m4a": ("ipod", "aac", 44_100, 64_000),
}


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the command with its workers, sampled every 50 ms."""
    output: str


def run(*command: object, stdin: Path | None = None) -> Run:
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        (stdin or Path("/dev/null")).open("rb") as given,
    ):
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdin=given, stdout=output, stderr=errors)
        sampled = 0.0
        while process.poll() is None:
            if time.perf_counter() - sampled > 0.05:
                peak, sampled = max(peak, _resident(process)), time.perf_counter()
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(errors.read())
        return Run(seconds, peak / 1e6, output.read())


def _resident(process: psutil.Process) -> int:
    try:
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def reading(corpora: Path, seconds: float) -> np.ndarray:
    """Read speech with few pauses, the costliest kind of audio."""
    parts, size = [], round(seconds * audio.SAMPLE_RATE)
    for path in audio.find_media([corpora / "plain-train"]):
        parts.append(audio.read(path))
        if sum(map(len, parts)) > size:
            break
    return np.resize(np.concatenate(parts), size)


def call(corpora: Path, seconds: float) -> np.ndarray:
    """Two of nEMO's actors taking turns, in changing emotions, with short pauses."""
    clips, random = load_corpus(corpora / "nemo").clips, np.random.default_rng(0)
    pair = sorted({clip.speaker_id for clip in clips})[:2]
    own = [clip for clip in clips if clip.speaker_id in pair]
    talk = np.concatenate([one.samples for one in conversations(own, 8, random)])
    return np.resize(talk, round(seconds * audio.SAMPLE_RATE))


def save(path: Path, samples: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(samples, *FORMATS[path.suffix[1:]]))
    return path
