"""Faults that a user can mend. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec


class VocapsError(Exception):
    """Base of every error that vocaps raises on bad input."""


class AudioError(VocapsError):
    """A recording is missing, undecodable or past a limit."""


class TooLongError(AudioError):
    """A recording is longer than the caller allows."""


class NoSpeechError(AudioError):
    """A recording is readable, but holds no speech."""


class ModelError(VocapsError):
    """A model file is missing, damaged, foreign or too new."""


class CorpusError(VocapsError):
    """A corpus cannot be read, or cannot be used for what was asked."""


class TableError(VocapsError):
    """A manifest, or a file of turns or folds, is unreadable or ambiguous."""


class NoHeaderError(TableError):
    """A table lacks the columns that were asked for."""


class MissingExtraError(VocapsError):
    """An optional dependency is not installed."""


_EXTRA_MODULES = {
    "train": ("torch", "transformers", "parselmouth", "scipy", "onnx", "onnxscript", "matplotlib"),
    "tables": ("pandas", "pyarrow"),
    "transcribe": ("faster_whisper",),
    "plot": ("matplotlib",),
    "serve": ("fastapi", "uvicorn", "python_multipart", "websockets"),
    "mic": ("sounddevice",),
    "ray": ("ray",),
}


@cache
def require_extra(extra: str, purpose: str) -> None:
    """Raise MissingExtraError, with the command to run, unless `extra` is installed."""
    if not all(find_spec(module) for module in _EXTRA_MODULES[extra]):
        raise MissingExtraError(
            f"{purpose} needs vocaps[{extra}]: run `pip install '.[{extra}]'` in the vocaps source directory "
            f"or, if you use ./run, `scripts/sync .venv --extra {extra}`"
        )


@contextmanager
def naming(file: object) -> Iterator[None]:
    """Put the file's name on a fault in reading it."""
    try:
        yield
    except AudioError as error:
        raise AudioError(f"{file}: {error}") from error
