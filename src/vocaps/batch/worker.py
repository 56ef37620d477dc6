"""What a worker does, be it a thread, a process or a Ray task."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from vocaps.errors import AudioError, TableError
from vocaps.files.outputs import is_device
from vocaps.inference.model import Model
from vocaps.results import Failure

type Task[Result] = Callable[[Model, str], Result]
"""Gives one file's result. The task and its result must pickle."""

WORKER_CRASH_MESSAGE = "the worker process died on every attempt to analyse it, perhaps for lack of memory"

_LONG_BYTES = 4 * 10**6


def attempt[Result](model: Model, task: Task[Result], file: str) -> Result | Failure:
    try:
        return task(model, file)
    except (AudioError, TableError) as error:
        return Failure(file, str(error))


def attempt_all[Result](model: Model, task: Task[Result], files: list[str]) -> list[Result | Failure]:
    return [attempt(model, task, file) for file in files]


def is_long(file: str) -> bool:
    """Whether a file is work enough for a worker, or for several cores, by itself."""
    try:
        return Path(file).stat().st_size > _LONG_BYTES
    except OSError:
        return False


def is_pipe(file: str) -> bool:
    """Whether only this process can read the file, and only once."""
    with suppress(OSError):
        return file == "-" or is_device(Path(file))
    return False


def batches(files: Iterable[str], size: int) -> Iterator[list[str]]:
    """Lists of at most `size` files. A long file ends its list."""
    batch: list[str] = []
    for file in files:
        batch.append(file)
        if len(batch) == size or is_long(file):
            yield batch
            batch = []
    if batch:
        yield batch
