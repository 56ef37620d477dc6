"""Choosing where a task runs: in threads, in processes or on a Ray cluster."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, groupby, islice

from vocaps.batch.worker import WORKER_CRASH_MESSAGE, Task, attempt, attempt_all, batches, is_long, is_pipe
from vocaps.errors import require_extra
from vocaps.inference.model import Model
from vocaps.parallel import ProcessPool, ordered_map
from vocaps.results import Failure

_FILES_WORTH_PROCESSES = 600
_FILES_PER_BATCH = 12


def run[Result](
    model: Model,
    task: Task[Result],
    files: Iterable[str],
    *,
    ray: str | None = None,
    device: str | None = None,
    processes: bool = True,
) -> Iterator[Result | Failure]:
    """`task(model, file)` for each file, in order, on `model.jobs` cores. A file that cannot be read gives a Failure.

    `ray` is a cluster's address, and `device` what its workers compute on, if not the model's.
    Without `processes`, this machine uses only threads, which share what the task loads.
    """
    model.classifier.check_installed()
    if ray is None:
        return _run_here(model, task, iter(files), processes)
    require_extra("ray", "--ray")
    from vocaps.batch.cluster import run_on_ray

    return run_on_ray(model, task, list(files), ray, device or model.device)


def _run_here[Result](
    model: Model, task: Task[Result], files: Iterator[str], processes: bool
) -> Iterator[Result | Failure]:
    in_threads = partial(ordered_map, partial(attempt, model, task), jobs=model.jobs)
    first = list(islice(files, _FILES_WORTH_PROCESSES * (processes and model.device == "cpu" and model.jobs > 1)))
    files = chain(first, files)
    if len(first) < _FILES_WORTH_PROCESSES:
        yield from in_threads(files)
        return
    # Opening short files holds the interpreter lock, so they go to processes. Threads can share out a long one.
    with closing(ProcessPool(partial(attempt_all, model, task), model.jobs)) as pool:
        for here, group in groupby(files, lambda file: is_pipe(file) or is_long(file)):
            if here:
                yield from in_threads(group)
            else:
                yield from chain.from_iterable(
                    pool.map(batches(group, _FILES_PER_BATCH), partial(_recover_batch, pool))
                )


def _recover_batch[Result](
    pool: ProcessPool[list[str], list[Result | Failure]], files: list[str]
) -> list[Result | Failure]:
    """Run a batch that kills its worker one file at a time, so that only the file that causes it fails."""
    if len(files) == 1:
        return [Failure(files[0], WORKER_CRASH_MESSAGE)]
    list(pool.map([[]]))  # Raises VocapsError if workers die even without a file.
    return list(chain.from_iterable(pool.map(([file] for file in files), partial(_recover_batch, pool))))
