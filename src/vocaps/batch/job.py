"""A task with its model, and everything else that decides its results."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vocaps.batch.runner import run
from vocaps.batch.tasks import Analysis
from vocaps.batch.worker import Task
from vocaps.cache import file_digest
from vocaps.inference.model import Model
from vocaps.inference.runtime import WEIGHTS
from vocaps.results import Failure


@dataclass(frozen=True)
class Job[Result]:
    model: Model
    task: Task[Result]
    analysis: Analysis
    settings: dict[str, str] = field(default_factory=dict)
    """What applies to every file, by the name that a message gives it. Results of other settings are never mixed in."""
    references: Sequence[Path] = ()
    ray: str | None = None
    device: str | None = None
    processes: bool = True

    @cached_property
    def stored_settings(self) -> dict[str, str]:
        """`settings`, plus a digest of each bundled network that every model runs with."""
        return self.settings | {
            "speech detector": file_digest(WEIGHTS / "speech.onnx"),
            "speaker network": file_digest(WEIGHTS / "speakers.onnx"),
        }

    def run(self, files: Iterable[str]) -> Iterator[Result | Failure]:
        return run(self.model, self.task, files, ray=self.ray, device=self.device, processes=self.processes)


def identity(name: str, folder: str = "") -> bytes:
    """One key for a file however its folder is reached. A link to a file is a recording of its own."""
    parent, own = os.path.split(os.path.join(folder, name))  # noqa: PTH118 - pathlib is slow at 100,000 files
    return os.fsencode(os.path.join(os.path.realpath(parent), own))  # noqa: PTH118


def stamp(file: str) -> str | None:
    """What changes whenever a file's content does. A pipe has none, nor has a file that cannot be read."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    readable = file != "-" and stat.S_ISREG(status.st_mode) and os.access(file, os.R_OK)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if readable else None
