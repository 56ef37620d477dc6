"""The cache of features and checkpoints, and the keys that its entries are filed under."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from vocaps.files import Kind, atomic_write
from vocaps.files.paths import cache_folder, cache_path, file_digest

__all__ = [
    "cache_folder",
    "cache_path",
    "cached_array",
    "digest",
    "file_digest",
    "save_array",
    "source_digest",
]


def digest(*parts: object) -> str:
    """A short key for values whose `repr` is stable."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def source_digest(*parts: str) -> str:
    """A key for the package's files and folders that decide a result, so that no entry outlives a change to them."""
    paths = [Path(__file__).parent / part for part in parts]
    return digest([file_digest(file) for path in paths for file in sorted(path.rglob("*.py")) or [path]])


def save_array(path: Path, array: np.ndarray, kind: Kind | None = None) -> None:
    """Store a cache entry, or an output of that `kind`. Concurrent runs may race to write the same entry."""
    with atomic_write(path, kind, durable=kind is not None) as file:
        # Given a real file, NumPy writes by itself and drops the reason for a failure.
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def cached_array(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Load the entry at `path`, computing and storing it if it is absent or cut short."""
    try:
        return np.load(path)
    except FileNotFoundError, EOFError, ValueError:
        array = compute()
        save_array(path, array)
        return array
