"""The forms in which a user can give a recording, and how each is opened."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral, Number
from pathlib import Path
from typing import IO, Any

from numpy.typing import ArrayLike

from vocaps.audio.arrays import array_chunks
from vocaps.audio.convert import SAMPLE_RATE, Chunk, check_limits
from vocaps.audio.decoding import headerless
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.decoding.media import decode
from vocaps.audio.folders import SkippedFiles, find_media
from vocaps.audio.spool import seekable
from vocaps.errors import AudioError

_EXPECTED = (
    "expected a path, a file's bytes, a binary file object, (samples, rate) or a dict with array and sampling_rate"
)
_NO_RATE = "the sample rate is missing: pass (samples, rate)"


@dataclass(frozen=True)
class Input:
    """A source, with how to read it.

    Attributes:
        track: which audio track to read, counting from 0, in place of the default one.
        raw: the format of audio that has no header, such as "mulaw" or "s16le", where its suffix does not say.
        rate: the sample rate of such audio.
        channels: its number of channels.
    """

    source: Source
    track: int | None = None
    raw: str | None = None
    rate: int | None = None
    channels: int = 1

    def __post_init__(self) -> None:
        if self.track is not None and not (isinstance(self.track, Integral) and self.track >= 0):
            raise AudioError(f"a track is a number that counts from 0, not {self.track!r}")
        if self.raw is not None:
            headerless.check_format(self.raw)
        check_limits(SAMPLE_RATE if self.rate is None else self.rate, self.channels)

    @property
    def takes_headerless(self) -> bool:
        return self.raw is not None or self.rate is not None


_Buffer = bytes | bytearray | memoryview
type Source = str | os.PathLike[str] | _Buffer | IO[bytes] | tuple[ArrayLike, int] | Mapping[str, Any] | Input
"""A path ("-" is stdin), a file's bytes, a binary file object, (samples, rate) or a Hugging Face audio dict."""


def source_name(source: Source) -> str | None:
    """The path as given, if the source has one."""
    if isinstance(source, Input):
        return source_name(source.source)
    path = source.get("path") if isinstance(source, Mapping) else source
    return os.fsdecode(path) if isinstance(path, str | os.PathLike) else None


def find_sources(sources: Source | Iterable[Source]) -> Iterator[Source]:
    """One source or several, with each folder's media files in its place. Skipped files are counted in the log.

    Raises:
        AudioError: `sources` is neither a source nor an iterable.
    """
    if _is_one_source(sources):
        return _expanded([sources])
    if _is_samples(sources):
        raise AudioError(_NO_RATE)
    try:
        return _expanded(iter(sources))  # type: ignore[arg-type]
    except TypeError:
        raise AudioError(f"{_EXPECTED}, or an iterable of them, not {type(sources).__name__}") from None


def open_source(source: Source, losses: Losses) -> Iterator[Chunk]:
    """The source's samples, at its own rate and on its own clock."""
    given = source if isinstance(source, Input) else Input(source)
    content = _from_dataset(given.source)
    if _is_pair(content):
        if given.track:
            raise AudioError(f"there is no audio track {given.track}: samples have only track 0")
        yield from array_chunks(*content)
        return
    name = source_name(source) or getattr(content, "name", None)
    suffix = Path(name).suffix.lower() if isinstance(name, str) else ""
    with _opened(content) as opened, seekable(opened) as file:
        if format := headerless.choose_format(file, suffix, given.raw, given.rate):
            yield from headerless.decode(file, format, given.channels)
        else:
            yield from decode(file, given.track, losses)


def _expanded(sources: Iterable[Any]) -> Iterator[Source]:
    skipped = SkippedFiles()
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield from find_media([source], skipped)
        elif isinstance(source, Input) and isinstance(source.source, str | os.PathLike):
            files = find_media([source.source], skipped, headerless=source.takes_headerless)
            yield from (replace(source, source=file) for file in files)
        else:
            yield source
    skipped.log()


def _is_one_source(given: Any) -> bool:
    kinds = str | os.PathLike | _Buffer | Mapping | Input
    return isinstance(given, kinds) or _is_pair(given) or _is_file(given) or _is_decoder(given)


def _is_file(given: Any) -> bool:
    return callable(getattr(given, "read", None))


def _is_samples(given: Any) -> bool:
    """Whether this is an array, a tensor or a list of numbers, as opposed to an array or a list of sources."""
    if isinstance(given, list | tuple):
        return bool(given) and all(isinstance(item, Number) for item in given)
    return hasattr(given, "dtype") and getattr(given.dtype, "kind", "f") not in "OSUT"


def _is_pair(given: Any) -> bool:
    """Whether this is meant as (samples, rate), rightly or not, as opposed to two sources."""
    if not isinstance(given, tuple | list) or len(given) != 2:
        return False
    if isinstance(given[1], Number):
        return not isinstance(given[0], Number | str | os.PathLike | _Buffer)
    return not any(map(_is_one_source, given))


def _is_decoder(given: Any) -> bool:
    """Whether this is what `datasets` 4 gives in place of an audio dict: it can be indexed, but is no collection."""
    return hasattr(given, "get_all_samples") or (
        hasattr(type(given), "__getitem__") and not hasattr(given, "__len__") and not hasattr(given, "dtype")
    )


def _from_dataset(source: Any) -> Any:
    """What a Hugging Face audio column holds: (samples, rate), bytes or a path. Other sources pass through."""
    if isinstance(source, Mapping):
        if source.get("array") is not None:
            return source["array"], source.get("sampling_rate")
        for key in ("bytes", "path"):
            if source.get(key) is not None:
                return source[key]
        keys = ", ".join(map(str, list(source)[:8])) or "no keys"
        raise AudioError(f"expected a dict with array and sampling_rate, bytes or path, not one with {keys}")
    if not _is_decoder(source):
        return source
    try:
        if hasattr(source, "get_all_samples"):  # Indexing would average the channels.
            decoded = source.get_all_samples()
            return decoded.data, decoded.sample_rate
        return source["array"], source["sampling_rate"]
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise AudioError(f"{_EXPECTED}, but this {type(source).__name__} gives no samples: {error}") from error


@contextmanager
def _opened(source: Any) -> Iterator[IO[bytes]]:
    try:
        if isinstance(source, str) and source == "-":
            yield sys.stdin.buffer
        elif isinstance(source, str | os.PathLike):
            with _open_path(source) as file:
                yield file
        elif isinstance(source, _Buffer):
            yield io.BytesIO(bytes(source))
        elif _is_file(source):
            yield source
        elif isinstance(source, tuple) and source and isinstance(source[0], _Buffer):
            raise AudioError('for bytes of PCM, pass vocaps.audio.Input(data, raw="s16le", rate=16000)')
        else:
            raise AudioError(_NO_RATE if _is_samples(source) else f"{_EXPECTED}, not {type(source).__name__}")
    except FileNotFoundError as error:
        raise AudioError("no such file (not found)") from error
    except IsADirectoryError as error:
        raise AudioError("this is a folder, not a recording: in Python, `predict_many` takes folders") from error
    except OSError as error:
        raise AudioError(f"cannot read the file: {error.strerror or error}") from error


def _open_path(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        return open(path, "rb")  # noqa: PTH123 - pathlib takes "" for "."
    except ValueError as error:
        raise AudioError(f"not a valid path: {error}") from error
