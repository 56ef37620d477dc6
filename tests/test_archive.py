import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from commands import command
from helpers import run_cli, voice, write_wav

from vocaps.batch.worker import WORKER_CRASH_MESSAGE
from vocaps.results import Failure


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for number in range(900):
        write_wav(folder / f"{number}.wav", voice()[30 * number : 30 * number + 16_000]) if number < 20 else os.link(
            folder / f"{number % 20}.wav", folder / f"{number}.wav"
        )
    write_wav(folder / '=a,"b\n.wav', voice())
    (folder / "0-broken.wav").touch()
    return folder


@pytest.fixture(scope="module")
def expected(archive):
    return {kind: run_cli("predict", archive, "--format", kind).stdout for kind in ("csv", "jsonl")}


def start(*arguments, **options):
    return subprocess.Popen([sys.executable, "-m", "vocaps", *map(str, arguments)], **options)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_a_killed_run_resumes_with_no_row_lost_or_doubled(archive, expected, tmp_path, kind):
    out = tmp_path / f"results.{kind}"
    with start("predict", archive, "--out", out) as process:
        wait_for(lambda: out.exists() and out.stat().st_size > 30_000)
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing it" in run_cli("predict", archive, "--out", out).stderr
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert not [child for child in psutil.wait_procs(children, timeout=10)[1] if child.status() != psutil.STATUS_ZOMBIE]
    assert out.stat().st_size < len(expected[kind])
    out.write_bytes(out.read_bytes()[:-7])
    for _ in range(2):
        assert run_cli("predict", archive, "--out", out).returncode == 1
        assert out.read_text() == expected[kind]


def test_a_full_disk_leaves_whole_rows(archive, tmp_path):
    out = tmp_path / "results.jsonl"
    result = run_cli(
        "predict", archive, "--out", out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    assert "run again to resume" in result.stderr
    assert len([json.loads(line) for line in out.read_text().splitlines()]) > 20


TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster()
options = {"num_cpus": 1, "object_store_memory": 200_000_000, "node_ip_address": "127.0.0.1"}
cluster.add_node(include_dashboard=False, **options)
cluster.add_node(**options)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    pytest.importorskip("ray", reason="needs vocaps[ray]")
    home = tmp_path_factory.mktemp("home")
    # Unless this file names a provider, Ray asks the clouds' metadata services, even with reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    (home / "crashing_task.py").write_text(CRASHING_TASK)
    environment = os.environ | {
        "PYTHONPATH": str(home),
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray on loopback.
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TWO_NODES], env=environment, text=True, **pipes) as nodes:
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, environment, psutil.Process(nodes.pid)


def test_a_ray_cluster_gives_the_same_rows_even_when_a_worker_is_killed(archive, expected, cluster, tmp_path):
    address, environment, nodes = cluster
    out = tmp_path / "results.jsonl"

    def busy_worker():
        with suppress(psutil.NoSuchProcess):
            return next(
                (one for one in nodes.children(recursive=True) if "_run_batch" in " ".join(one.cmdline())), None
            )

    with start("predict", archive, "--out", out, "--ray", address, env=environment) as process:
        wait_for(busy_worker, 60).kill()
        assert process.wait(120) == 1
    assert out.read_text() == expected["jsonl"]

    timeline = ("timeline", "1.wav", "0-broken.wav", "2.wav", "--format", "jsonl")
    assert (
        run_cli(*timeline, "--ray", address, env=environment, cwd=archive).stdout
        == command(*timeline, cwd=archive).stdout
    )


CRASHING_TASK = """
import os, signal, sys, time
import vocaps
from vocaps import batch

def crash_on_b(model, file):
    if file == "b":
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.2)
    return file

def main():
    for outcome in batch.run(vocaps.load(), crash_on_b, ["a", "b", "c", "\\udcff"], ray=sys.argv[1]):
        print(ascii(outcome))
"""


def test_a_file_that_always_kills_its_ray_worker_fails_alone_and_slow_tasks_do_not_time_out(cluster):
    address, environment, _ = cluster
    environment = environment | {"RAY_DATA_EXECUTION_NO_PROGRESS_TIMEOUT_S": "0.01"}
    arguments = [sys.executable, "-c", "import crashing_task; crashing_task.main()", address]
    output = subprocess.check_output(arguments, env=environment, text=True, timeout=120)
    assert output.splitlines() == list(map(ascii, ["a", Failure("b", WORKER_CRASH_MESSAGE), "c", "\udcff"]))
