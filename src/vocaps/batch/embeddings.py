"""Gathering many recordings' vectors into one .npz file."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vocaps.files import atomic_write

# Loading needs no pickle, so no array may hold None.
_SEGMENT_ARRAYS = {
    "start": (np.float64, np.nan),
    "end": (np.float64, np.nan),
    "channel": (np.int64, -1),
    "speaker": (np.str_, ""),
    "emotion": (np.str_, ""),
    "text": (np.str_, ""),
}


class Embeddings:
    def __init__(self, *, segments: bool) -> None:
        self._vectors, self._files = bytearray(), list[str]()
        self._columns: dict[str, list[Any]] = {name: [] for name in _SEGMENT_ARRAYS if segments}

    def __len__(self) -> int:
        return len(self._files)

    def add(self, file: str, found: Mapping[str, Any]) -> None:
        """`found` is what one of `Analysis`'s embedding tasks gave."""
        self._files += [file] * len(found["embeddings"])
        self._vectors += bytes.fromhex("".join(found["embeddings"]))
        for segment in found.get("segments", ()):
            for name, (_, missing) in _SEGMENT_ARRAYS.items():
                self._columns[name].append(missing if segment[name] is None else segment[name])

    def save(self, path: Path) -> None:
        arrays = {
            "files": np.array(self._files, np.str_),
            "embeddings": np.frombuffer(self._vectors, "<f4").reshape(len(self), -1 if self._files else 0),
        }
        arrays |= {name: np.array(values, _SEGMENT_ARRAYS[name][0]) for name, values in self._columns.items()}
        with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.comment = b"vocaps embeddings"  # Which np.savez cannot write.
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
