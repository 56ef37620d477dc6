"""What several test modules share."""

import json
import subprocess
import sys
import wave
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest

import vocaps
from vocaps import audio

_OPTIONAL_MODULES = (
    "faster_whisper", "matplotlib", "onnx", "onnxscript", "pandas", "parselmouth", "playwright",
    "pyarrow", "ray", "scipy", "sklearn", "torch", "transformers",
)  # fmt: skip
_EXTRAS = {"train": "torch", "ray": "ray", "transcribe": "faster_whisper", "plot": "matplotlib", "tables": "pandas"}


def blamed_package(failure):
    """The optional package that a failure's text blames, if it really is not installed. Such tests are skipped."""
    blamed = [name for name in _OPTIONAL_MODULES if f"No module named '{name}'" in failure]
    blamed += [name for extra, name in _EXTRAS.items() if f"needs vocaps[{extra}]" in failure]
    return next((name for name in blamed if not find_spec(name)), None)


def run_cli(*arguments, stdin=None, **options):
    """Run the real command. Output is decoded, and no run may end in a traceback."""
    command = [sys.executable, "-m", "vocaps", *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=300, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    if result.returncode and (package := blamed_package(result.stderr)):
        pytest.skip(f"needs {package}")
    assert "Traceback" not in result.stderr, result.stderr
    return result


def write_wav(path, samples, rate=16_000):
    """Save floats shaped (samples,) or (samples, channels) as 16-bit PCM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).round().astype("<i2").tobytes())
    return path


def voice(speed=1.0):
    """The synthetic sample, played faster and higher or slower and lower."""
    return audio.read((audio.read(vocaps.SAMPLE), round(16_000 * speed)))


def silence(seconds):
    return np.zeros(round(16_000 * seconds), np.float32)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def serving(*options):
    """Run the real server on a free loopback port, and give its address."""
    command = [sys.executable, "-m", "vocaps", "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()
