"""Finding recordings in folders."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from vocaps.audio.decoding.headerless import COMPLETE_SUFFIXES, INCOMPLETE_SUFFIXES
from vocaps.audio.decoding.suffixes import CONTAINER_SUFFIXES
from vocaps.errors import VocapsError

MEDIA_SUFFIXES = CONTAINER_SUFFIXES | COMPLETE_SUFFIXES

_MAX_KINDS_NAMED = 6


class SkippedFiles:
    """An `on_skip` that counts files by their suffix."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def __call__(self, path: str) -> None:
        self._counts[_suffix(path)] += 1

    def __bool__(self) -> bool:
        return bool(self._counts)

    def __str__(self) -> str:
        total = self._counts.total()
        kinds = sorted(self._counts, key=lambda kind: (kind not in INCOMPLETE_SUFFIXES, -self._counts[kind], kind))
        named = [f"{self._counts[kind]} {_shown(kind)}" for kind in kinds[:_MAX_KINDS_NAMED]]
        named += ["..."] * (len(kinds) > _MAX_KINDS_NAMED)
        hint = "; to read audio that has no header, give --rate and, for .pcm and .raw, --raw FORMAT"
        return f"skipped {total} file{'s' * (total != 1)} in folders ({', '.join(named)})" + (
            hint * (not INCOMPLETE_SUFFIXES.isdisjoint(kinds))
        )

    def log(self) -> None:
        """Only what may be audio is worth a warning, which Python shows by default."""
        if self:
            audible = not (INCOMPLETE_SUFFIXES | MEDIA_SUFFIXES).isdisjoint(self._counts)
            logging.getLogger("vocaps").log(logging.WARNING if audible else logging.INFO, "%s", self)


def is_litter(name: str) -> bool:
    """Whether a file or folder is left by an operating system or a tool, not by the user."""
    return name.startswith(".") or name in {"__MACOSX", "$RECYCLE.BIN", "@eaDir"}


def find_media(
    paths: Iterable[str | os.PathLike[str]], on_skip: Callable[[str], None] | None = None, *, headerless: bool = False
) -> Iterator[str]:
    """Yield each path as given; in place of a folder, its media files at any depth, in sorted order.

    A folder that cannot be listed is yielded itself, so that reading it reports the cause.
    `on_skip` gets each other file that is not hidden. `headerless` adds files such as .ulaw and .pcm.
    """
    suffixes = MEDIA_SUFFIXES | INCOMPLETE_SUFFIXES if headerless else MEDIA_SUFFIXES
    for path in map(os.fsdecode, paths):
        if path != "-" and os.path.isdir(path):  # noqa: PTH112
            yield from _walk(path, suffixes, (lambda _: None) if on_skip is None else on_skip, set())
        else:
            yield path


def require_media(paths: Sequence[str], *, headerless: bool = False) -> Iterator[str]:
    """`find_media`, refusing paths that hold no recording, and logging a count of skipped files at the end."""
    skipped = SkippedFiles()
    files = find_media(paths, skipped, headerless=headerless)
    if (first := next(files, None)) is None:
        raise VocapsError(f"found no recordings in {', '.join(paths)}" + (f": {skipped}" if skipped else ""))

    def all_files() -> Iterator[str]:
        yield from chain([first], files)
        skipped.log()

    return all_files()


def _walk(folder: str, suffixes: frozenset[str], on_skip: Callable[[str], None], seen: set[str]) -> Iterator[str]:
    # Links are followed, since corpora are often put together from them, but never in a circle.
    if (real := os.path.realpath(folder)) in seen:
        return
    seen.add(real)
    try:
        with os.scandir(folder) as entries:
            # Names alone: a folder may hold 100,000 entries.
            names = sorted(entry.name + _mark(entry) for entry in entries if not is_litter(entry.name))
    except OSError:
        yield folder
        return
    for name in names:
        path = os.path.join(folder, name.rstrip("/\0"))  # noqa: PTH118 - pathlib would drop a given "./"
        if name.endswith("/"):
            yield from _walk(path, suffixes, on_skip, seen)
        elif not name.endswith("\0") and _suffix(name) in suffixes:
            yield path
        else:
            on_skip(path)


def _mark(entry: os.DirEntry[str]) -> str:
    """A slash for a folder, and NUL for a pipe, a device or a circular link. Reading a dangling link reports it."""
    try:
        if entry.is_dir():
            return "/"
        return "" if entry.is_file() or not os.path.exists(entry) else "\0"  # noqa: PTH110
    except OSError:
        return "\0"


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()  # noqa: PTH122 - several times as fast


def _shown(suffix: str) -> str:
    if suffix in MEDIA_SUFFIXES:
        return f"{suffix} that cannot be opened as a file"
    return suffix[:12] if suffix[1:].isalnum() else "others" if suffix else "without a suffix"
