"""Writing files so that a kill or a full disk never leaves half of one."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from vocaps.errors import VocapsError
from vocaps.files.outputs import Kind, is_device, record_output
from vocaps.files.paths import File, cache_folder

if sys.platform != "win32":
    import fcntl


@contextmanager
def atomic_write(path: File, kind: Kind | None = None, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Give a binary file that takes the place of `path`, and its mode, only once it is whole.

    With `kind`, `check_output` will know the file again. `durable=False` skips the flush to disk,
    for files that can be made again.
    """
    try:
        if is_device(Path(path)):
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        (_remove_abandoned_drafts if durable else _remove_abandoned_drafts_once)(target.parent)
        with _draft(target.parent) as file:
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(target, file.name)
                if sys.platform != "win32":
                    os.chown(file.name, -1, target.stat().st_gid)
            yield file
            _flush(file) if durable else file.flush()
            if kind:
                record_output(file.name, kind)
            if sys.platform == "win32":
                file.close()  # Windows renames no open file.
            Path(file.name).replace(target)
    except OSError as error:
        advice = ": free some space for the cache, or set VOCAPS_CACHE to another folder"
        in_cache = Path(path).is_relative_to(cache_folder())
        raise VocapsError(f"cannot write {path}: {error.strerror or error}{advice * in_cache}") from error


def write_text(path: File, text: str, kind: Kind | None = None) -> None:
    """Write UTF-8 text atomically."""
    write_together({path: text}, {path: kind} if kind else None)


def write_together[Target: File](
    contents: Mapping[Target, str | bytes], kinds: Mapping[Target, Kind] | None = None
) -> None:
    """Write several files, by path, and replace none until all are whole. Text is written as UTF-8."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            file = drafts.enter_context(atomic_write(path, (kinds or {}).get(path)))
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            _flush(file)


def _flush(file: IO[bytes]) -> None:
    file.flush()
    if not is_device(Path(file.name)):
        os.fsync(file.fileno())


@contextmanager
def _draft(folder: Path) -> Iterator[IO[bytes]]:
    """A hidden file, locked for as long as its writer lives."""
    while True:
        path = folder / f".vocaps-{secrets.token_hex(6)}.part"
        try:
            with path.open("xb") as file:
                if sys.platform != "win32":
                    with suppress(OSError):  # Some network file systems have no locks.
                        fcntl.flock(file, fcntl.LOCK_EX)
                if path.exists():  # Until it was locked, another run could take it for abandoned.
                    yield file
                    return
        finally:
            path.unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    for path in folder.glob(".vocaps-*.part"):
        with suppress(OSError):
            if sys.platform == "win32":
                path.unlink()  # Windows refuses while the writer has it open.
                continue
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                path.unlink()


# Listing a folder for each of the thousands of files written into it would take quadratic time.
_remove_abandoned_drafts_once = lru_cache(maxsize=4096)(_remove_abandoned_drafts)
