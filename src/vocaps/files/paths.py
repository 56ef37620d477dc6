"""Where the cache lies, and what names a file in it."""

import hashlib
import os
from pathlib import Path

type File = str | os.PathLike[str]


def cache_folder() -> Path:
    """Where features and checkpoints are kept. It is safe to delete between runs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vocaps"
    return Path(os.environ.get("VOCAPS_CACHE") or default)


def cache_path(kind: str, key: str, suffix: str = ".npy") -> Path:
    """The place of one cache entry. `key` must cover the content and every setting."""
    return cache_folder() / kind / key[:2] / f"{key}{suffix}"


def file_digest(path: File) -> str:
    """A short key for a file's bytes."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
