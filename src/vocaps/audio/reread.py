"""Keeping a source that can be read only once, for work that decodes a recording twice."""

import os
import shutil
import sys
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

from vocaps.audio.source import Input, Source, source_name
from vocaps.errors import AudioError


class _Copy(dict[str, Any]):
    """An audio dict, which keeps the source's name. Its temporary file goes when it does."""


def rereadable(source: Source) -> Source:
    """The source itself or, for stdin, a pipe or a stream, a temporary copy of it."""
    if isinstance(source, Input):
        return replace(source, source=rereadable(source.source))
    given: Any = sys.stdin.buffer if isinstance(source, str) and source == "-" else source
    try:
        if isinstance(given, str | os.PathLike):
            if not (Path(given).is_fifo() or Path(given).is_char_device()):
                return source
            with Path(given).open("rb") as pipe:
                return _copied(pipe, source_name(source))
        # Where a file object is unfit, such as closed or open as text, decoding says so.
        if not hasattr(given, "read") or getattr(given, "closed", False) or isinstance(given.read(0), str):
            return source
        return source if hasattr(given, "seekable") and given.seekable() else _copied(given, source_name(source))
    except OSError as error:
        raise AudioError(f"cannot read the file: {error.strerror or error}") from error


def _copied(stream: Any, name: str | None) -> _Copy:
    file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the copy
    weakref.finalize(copy := _Copy(bytes=file, path=name), file.close)
    shutil.copyfileobj(stream, file)
    return copy
