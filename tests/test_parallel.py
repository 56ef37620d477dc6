import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import silence, voice, write_wav

import vocaps
from vocaps import batch, parallel
from vocaps.batch import runner, worker
from vocaps.inference.classifier import Classifier
from vocaps.parallel import ThreadPool, ordered_map
from vocaps.results import Failure


class Gauge:
    """Counts the calls under way at once."""

    def __init__(self):
        self.now, self.most, self._lock = 0, 0, threading.Lock()

    def __call__(self, item):
        with self._lock:
            self.now += 1
            self.most = max(self.most, self.now)
        time.sleep(0.01)
        with self._lock:
            self.now -= 1
        return item


def test_nested_maps_keep_their_order_and_share_the_cores():
    gauge = Gauge()

    def inner(number):
        return list(ordered_map(lambda item: list(ordered_map(gauge, [item, number], 4)), range(6), 4))

    assert list(ordered_map(inner, range(6), 4)) == [[[item, number] for item in range(6)] for number in range(6)]
    assert 1 < gauge.most <= 4


def test_two_long_tasks_fill_four_cores():
    together = threading.Barrier(4, timeout=30)
    found = ordered_map(lambda _: len(list(ordered_map(lambda _: together.wait(), range(8), 4))), range(2), 4)
    assert list(found) == [8, 8]


def test_a_short_task_does_not_wait_for_a_long_one_to_end():
    finished = threading.Event()
    with ThreadPool(1, tasks=2) as pool:
        long = pool.submit(lambda: list(ordered_map(time.sleep, iter(lambda: finished.is_set() or 0.001, True), 1)))
        pool.submit(finished.set).result(30)
        long.result(30)


def test_jobs_caps_the_inferences_of_predict_many(monkeypatch):
    gauge, infer = Gauge(), Classifier.infer
    monkeypatch.setattr(Classifier, "infer", lambda self, samples: infer(self, gauge(samples)))
    talk = np.tile(np.concatenate([voice()[:12_000], silence(0.8)]), 6)
    assert all(one.emotion for one in vocaps.load(jobs=3).predict_many([(talk, 16_000)] * 4))
    assert 1 < gauge.most <= 3


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
        ({}, 16),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(parallel, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 16)
    assert parallel.core_count() == cores


def test_the_work_of_a_killed_process_is_done_again(tmp_path):
    def work(number):
        if number == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert list(ordered_map(work, range(40), 2, processes=True)) == list(range(40))
    assert (tmp_path / "killed").exists()


def test_work_that_always_kills_its_process_gives_a_message():
    with pytest.raises(vocaps.VocapsError, match="a worker process was killed"):
        list(ordered_map(lambda _: os.kill(os.getpid(), signal.SIGKILL), range(3), 2, processes=True))


def test_a_file_that_always_kills_its_process_fails_alone(monkeypatch):
    monkeypatch.setattr(runner, "_FILES_WORTH_PROCESSES", 3)
    monkeypatch.setattr(runner, "_FILES_PER_BATCH", 2)
    monkeypatch.setattr(parallel, "_MAX_DEATHS_IN_A_ROW", 1)

    def crash_on_d(model, file):
        if file == "d":
            os.kill(os.getpid(), signal.SIGKILL)
        return file

    outcomes = list(batch.run(vocaps.load(jobs=2), crash_on_d, "abcdef"))
    assert outcomes == [*"abc", Failure("d", worker.WORKER_CRASH_MESSAGE), *"ef"]


def test_processes_get_the_model_with_its_reference_and_long_files_stay_with_the_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_FILES_WORTH_PROCESSES", 3)
    monkeypatch.setattr(worker, "_LONG_BYTES", 50_000)
    files = [str(write_wav(tmp_path / f"{at}.wav", voice()[:size])) for at, size in enumerate((16_000, 30_000, 20_000))]
    model = vocaps.load(jobs=2).with_reference(vocaps.SAMPLE)

    def task(parent, model, file):
        return os.getpid() == parent, model.predict(file)

    *found, failure = batch.run(model, partial(task, os.getpid()), [*files, "missing.wav"])
    assert found == [(Path(file).stem == "1", model.predict(file)) for file in files]
    assert (failure.file, "no such file" in failure.error) == ("missing.wav", True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize(("threads", "expected"), [(0, "{True}"), (1, "{False}")])
def test_a_process_is_forked_only_while_it_has_one_thread(tmp_path, threads, expected):
    script = f"""
import os, sys, threading, time
from vocaps.parallel import ordered_map

for _ in range({threads}):
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
sys.inherited = True

def work(number):
    if number == 5 and not os.path.exists("killed"):
        os.mkdir("killed")
        os.kill(os.getpid(), 9)
    return number, hasattr(sys, "inherited")

numbers, forked = zip(*ordered_map(work, range(40), 2, processes=True))
assert numbers == tuple(range(40)) and os.path.exists("killed")
print(set(forked[:1]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == expected
