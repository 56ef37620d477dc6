"""Running a task on Ray. Every node needs vocaps, and must see the recordings at the same paths."""

import copy
import math
import os
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import ray

from vocaps.batch.worker import WORKER_CRASH_MESSAGE, Task, attempt_all, batches, is_pipe
from vocaps.errors import VocapsError
from vocaps.inference.model import Model
from vocaps.results import Failure

_FILES_PER_TASK = 64
_PENDING_TASKS_PER_CPU = 8
_MAX_RETRIES = 3
_WORKER_ERRORS = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.ObjectLostError,
)


def run_on_ray[Result](
    model: Model, task: Task[Result], files: list[str], address: str, device: str
) -> Iterator[Result | Failure]:
    if any(map(is_pipe, files)):
        raise VocapsError("a cluster cannot read this machine's stdin or pipes")
    if not files:
        return
    # Even with log_to_driver=False, Ray reports a dead worker on stdout, among the results. No public option stops it.
    ray._private.worker._worker_logs_enabled = False
    with redirect_stdout(sys.stderr):
        try:
            ray.init(address, logging_level="error", log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise VocapsError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        # A Ray task is given one core. The model opens on `device` where it is unpickled.
        model = copy.copy(model)
        model.jobs, model.device = 1, device
        job = ray.put(pickle.dumps((model, task, Path.cwd())))
        size = min(_FILES_PER_TASK, math.ceil(len(files) / _count_cpus()))
        # Ray's own retries cannot tell which file of a batch kills the worker, and are unbounded after an OOM kill.
        # Without max_calls=0, a GPU worker exits after each task.
        remote = ray.remote(max_retries=0, max_calls=0, num_gpus=0.25 if device == "cuda" else 0)(_run_batch)
        # Within a list, `job` stays a reference, which `_received` resolves once per worker.
        submit = partial(remote.remote, [job])
        pending = deque[tuple[list[str], Any]]()
        for batch in batches(files, size):
            pending.append((batch, submit(batch)))
            if len(pending) > _PENDING_TASKS_PER_CPU * _count_cpus():
                yield from _get_results(submit, *pending.popleft())
        while pending:
            yield from _get_results(submit, *pending.popleft())
    except ray.exceptions.RayError as error:
        raise VocapsError(f"the Ray job failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()


def _count_cpus() -> float:
    return max(1, ray.cluster_resources().get("CPU", 1))


def _get_results(submit: Callable[[list[str]], Any], files: list[str], future: Any, retry_count: int = 0) -> list[Any]:
    """Wait for `future`, with no timeout. If its worker or node dies, retry each of `files` as a task of its own."""
    try:
        return ray.get(future)
    except _WORKER_ERRORS:
        if retry_count == _MAX_RETRIES:
            return [Failure(file, WORKER_CRASH_MESSAGE) for file in files]
    retries = [([file], submit([file])) for file in files]
    return [result for retry in retries for result in _get_results(submit, *retry, retry_count + 1)]


def _run_batch(job: list[Any], files: list[str]) -> list[Any]:
    return attempt_all(*_received(job[0]), files)


@lru_cache(maxsize=1)
def _received(job: Any) -> tuple[Model, Task[Any]]:
    model, task, folder = pickle.loads(ray.get(job))
    with suppress(OSError):  # Absolute paths need no working directory.
        os.chdir(folder)
    return model, task
