"""Spreading work over cores without reordering it, reading ahead without bound, or nesting pools."""

import math
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from vocaps.errors import VocapsError

_ITEMS_AHEAD_PER_JOB = 8
_MAX_DEATHS_IN_A_ROW = 3
_CGROUP = Path("/sys/fs/cgroup")

_worker = threading.local()
"""On a pool's thread, `pool` is the ThreadPool that nested work goes to, or None if it must run in place."""


def core_count() -> int:
    """The cores that this process may use, within a container's CPU quota."""
    cores = os.process_cpu_count() or 1
    # loky.cpu_count reads the same files, but importing loky would slow every command's start.
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (_CGROUP / name).read_text().split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


def ordered_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None, *, processes: bool = False
) -> Iterator[Result]:
    """Yield `work(item)` in the order of `items`, from `jobs` workers (default: one per core).

    Threads start at once and suit inference, which releases the interpreter lock. Praat holds the
    lock and codecs take it for every packet, so a lot of their work goes faster in `processes`.
    Called from a worker, it shares the cores of that worker's pool.
    """
    jobs, nested = jobs or core_count(), hasattr(_worker, "pool")
    items = iter(items)
    first = list(islice(items, 2 * bool(_worker.pool if nested else jobs > 1)))
    items = chain(first, items)
    if len(first) < 2:
        yield from map(work, items)
    elif nested:
        yield from _worker.pool.map_nested(work, items)
    elif processes:
        with closing(ProcessPool(work, jobs)) as pool:
            yield from pool.map(items)
    else:
        with ThreadPool(jobs) as threads:
            yield from _in_order(partial(threads.submit, work), items, lambda: _ITEMS_AHEAD_PER_JOB * jobs)


def _in_order[Item, Result](
    submit: Callable[[Item], Future[Result]],
    items: Iterable[Item],
    ahead: Callable[[], int],
    wait: Callable[[Future[Result]], Result] = Future.result,
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            while pending and (len(pending) > ahead() or pending[0].done()):
                yield wait(pending.popleft())
        while pending:
            yield wait(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


class _FairSemaphore:
    """Serves its waiters in order. A thread that releases a `threading.Semaphore` can take it again before them."""

    def __init__(self, count: int) -> None:
        self._free, self._lock, self._waiting = count, threading.Lock(), deque[threading.Event]()

    def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._waiting.append(turn := threading.Event())
        turn.wait()

    def release(self, *_: object) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1

    __enter__, __exit__ = acquire, release


class ThreadPool(Executor):
    """Threads of which at most `jobs` compute at once, counting the `ordered_map`s that their tasks call.

    A long task's inner work spreads over whatever cores are free. With more `tasks` under way than
    `jobs`, they take turns, so that a short one does not wait for a long one to end.
    """

    def __init__(self, jobs: int, tasks: int | None = None) -> None:
        self._jobs, self._cores = jobs, _FairSemaphore(jobs)
        self._tasks, self._helpers = ThreadPoolExecutor(tasks or jobs), ThreadPoolExecutor(jobs)
        self._mapping: set[object] = set()

    def submit[Result](self, work: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        return self._tasks.submit(self._run, self, partial(work, *arguments, **options))

    def map_nested[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`ordered_map`, for one of this pool's own tasks."""
        self._mapping.add(token := object())
        try:
            yield from _in_order(
                lambda item: self._helpers.submit(self._run, None, partial(work, item)),
                items,
                lambda: max(2, _ITEMS_AHEAD_PER_JOB * self._jobs // len(self._mapping)),
                self._wait,
            )
        finally:
            self._mapping.remove(token)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        # Helpers go first: a long task whose result is no longer wanted then fails at its next item.
        self._helpers.shutdown(wait)
        self._tasks.shutdown(wait, cancel_futures=cancel_futures)

    def _run[Result](self, pool: ThreadPool | None, work: Callable[[], Result]) -> Result:
        _worker.pool = pool
        with self._cores:
            return work()

    def _wait[Result](self, future: Future[Result]) -> Result:
        """A task that waits lends out its core."""
        if future.done():
            return future.result()
        self._cores.release()
        try:
            return future.result()
        finally:
            self._cores.acquire()


class ProcessPool[Item, Result]:
    """Processes that each receive `work` once. If one is killed, the unfinished items run again."""

    def __init__(self, work: Callable[[Item], Result], jobs: int) -> None:
        self._work, self._jobs = work, jobs
        self._executor: Executor | None = None

    def map(self, items: Iterable[Item], on_crash: Callable[[Item], Result] | None = None) -> Iterator[Result]:
        """Yield `work(item)` in order, or `on_crash(item)` for an item that kills its worker when it runs alone."""
        items, deaths = iter(items), 0
        unfinished: deque[Item] = deque()

        def submit(item: Item) -> Future[Result]:
            unfinished.append(item)
            return self._submit(item)

        while True:
            try:
                for result in _in_order(submit, items, lambda: _ITEMS_AHEAD_PER_JOB * self._jobs):
                    unfinished.popleft()
                    deaths = 0
                    yield result
                return
            except BrokenExecutor as error:
                self.close()
                deaths += 1
                if deaths == _MAX_DEATHS_IN_A_ROW:
                    if on_crash is None:
                        raise VocapsError(
                            "a worker process was killed again and again, perhaps for lack of memory: try fewer --jobs"
                        ) from error
                    deaths = 0
                    yield self._run_alone(unfinished.popleft(), on_crash)
                items = chain(list(unfinished), items)
                unfinished.clear()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown()
        self._executor = None

    def _submit(self, item: Item) -> Future[Result]:
        self._executor = self._executor or self._start()
        return self._executor.submit(_work_on, item)

    def _run_alone(self, item: Item, on_crash: Callable[[Item], Result]) -> Result:
        """A dead worker fails every pending item, so only running `item` alone shows whether it is the cause."""
        try:
            return self._submit(item).result()
        except BrokenExecutor:
            self.close()
        return on_crash(item)

    def _start(self) -> Executor:
        setup: dict[str, Any] = {"initializer": _become_worker, "initargs": (os.getpid(), self._work)}
        if _can_fork():
            from concurrent.futures import ProcessPoolExecutor
            from multiprocessing import get_context

            return ProcessPoolExecutor(self._jobs, get_context("fork"), **setup)
        # Unlike multiprocessing's fresh processes, loky's do not rerun the user's script.
        import loky

        return loky.ProcessPoolExecutor(self._jobs, env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}, **setup)


def _can_fork() -> bool:
    """A fork has the imports and the model already. It is safe on Linux, if no other thread can hold a lock."""
    return sys.platform == "linux" and len(list(Path("/proc/self").glob("task/*"))) == 1


def _become_worker(parent: int, work: Callable[[Any], Any]) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    _worker.pool, _worker.work = None, work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    if sys.platform == "win32":
        # Windows goes on reporting a dead parent's id, but a process can be waited for there.
        import _winapi

        _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
    os._exit(1)


def _work_on(item: Any) -> Any:
    return _worker.work(item)
