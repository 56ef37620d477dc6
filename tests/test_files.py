import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import pytest
from commands import command
from helpers import voice, write_wav

import vocaps
from vocaps import audio, cache
from vocaps.files import Kind, atomic_write, check_output, write_text, write_together
from vocaps.inference.model import SHIPPED_MODEL


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_wav(tmp_path / "call.wav", voice()[:24_000])


@contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "arguments",
    [
        "features call.wav --set spectrogram --out x.npy",
        "features call.wav --set melspec --out x.csv",
        "features call.wav --set melspec --out x.png",
        "timeline call.wav --plot x.svg",
        "timeline call.wav --plot x.jpg",
        "explain call.wav x.png",
        "timeline call.wav --out x.srt",
        "timeline call.wav --out x.rttm",
        "timeline call.wav --out x.TextGrid",
        "timeline call.wav --out x.csv",
        "moments call.wav --by anger --out x.csv",
    ],
)
def test_an_output_replaces_only_an_earlier_one_of_its_kind(call, arguments):
    out = Path(arguments.split()[-1])
    out.write_text("precious")
    refused = command(*arguments.split())
    if "needs vocaps[" in refused.stderr:
        pytest.skip(refused.stderr)
    assert (refused.status, refused.read, refused.stdout, out.read_text()) == (1, [], "", "precious")
    assert "--overwrite" in refused.stderr
    assert command(*arguments.split(), "--overwrite").status == 0
    assert out.read_bytes() != b"precious"
    assert command(*arguments.split()).status == 0


def test_subtitles_that_the_user_has_edited_are_the_users(call):
    command("timeline", call, "--out", out := Path("call.srt"))
    out.write_text(edited := out.read_text() + "a remark\n")
    assert command("timeline", call, "--out", out).status == 1
    assert out.read_text() == edited


def test_one_commands_output_is_not_anothers(call):
    command("moments", call, "--by", "anger", "--out", "moments.csv")
    command("timeline", call, "--per-channel", "--out", "timeline.csv")
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    assert command("timeline", call, "--out", "moments.csv").status == 1
    assert command("moments", call, "--by", "anger", "--out", "timeline.csv").status == 1
    assert command("features", call, "--set", "melspec", "--out", "timeline.csv").status == 1
    assert before == {path: path.read_bytes() for path in before}
    assert command("timeline", call, "--per-channel", "--out", "timeline.csv").read == []


@pytest.mark.parametrize("turns", ["turns/call.rttm", "link.rttm", "turns"])
def test_an_input_is_not_replaced_even_if_vocaps_wrote_it(call, turns):
    command("timeline", call, "--out", "turns/call.rttm")
    Path("link.rttm").symlink_to("turns/call.rttm")
    assert "is an input of this run" in command("timeline", call, "--turns", turns, "--out", "turns/call.rttm").stderr


def test_the_manifest_of_a_corpus_is_not_replaced_by_its_features(toy_corpus, tmp_path):
    pytest.importorskip("scipy")
    folder = Path(shutil.copytree(toy_corpus, tmp_path / "corpus"))
    assert "--overwrite" in command("features", folder, "--out", folder / "nhãn.csv").stderr
    assert (folder / "nhãn.csv").read_bytes() == (toy_corpus / "nhãn.csv").read_bytes()


def test_outputs_with_a_signature_are_known_without_the_cache(call, tmp_path, monkeypatch):
    shutil.copy(SHIPPED_MODEL, "model.onnx")
    command("features", call, "--set", "melspec", "--out", "x.npy")
    command("features", call, "--set", "spectrogram", "--out", "x.csv")
    np.save("mine.npy", np.zeros((128, 50), np.float32))
    monkeypatch.setenv("VOCAPS_CACHE", str(tmp_path / "another cache"))
    for name, kind in (("model.onnx", Kind.MODEL), ("x.npy", Kind.FEATURES), ("x.csv", Kind.FEATURES)):
        check_output(name, kind)
    for name, kind in (("model.onnx", Kind.PICTURE), ("mine.npy", Kind.FEATURES), ("x.csv", Kind.EVALUATION_CSV)):
        with pytest.raises(vocaps.VocapsError, match=r"is not .* that vocaps wrote"):
            check_output(name, kind)


def test_augmenting_a_folder_into_itself_twice_gives_the_same_copies(call):
    pytest.importorskip("parselmouth")
    names = ["call.formants0.909-noisy.wav", "call.formants0.909.wav", "call.noisy.wav", "call.wav"]
    for as_in_0_1 in (False, True, False):
        assert command("augment", ".", "--out", ".", "--sex", "female").status == 0
        assert sorted(os.listdir()) == names  # noqa: PTH208
        assert len(audio.read("call.noisy.wav")) == 24_000
        for name in names[:3] * as_in_0_1:
            frame = av.AudioFrame.from_ndarray(audio.read(name)[None], "flt", "mono")
            frame.sample_rate = 16_000
            with av.open(name, "w") as file:
                stream = file.add_stream("pcm_f32le", 16_000, layout="mono")
                file.mux(stream.encode(frame) + stream.encode(None))


@pytest.mark.parametrize(("paths", "cause"), [(".", "an input of this run"), ("call.wav", "not an augmented copy")])
def test_augmenting_spares_a_recording_that_is_named_like_a_copy(call, paths, cause):
    pytest.importorskip("parselmouth")
    own = write_wav(Path("call.noisy.wav"), voice()).read_bytes()
    assert cause in command("augment", paths, "--out", ".").stderr
    assert (Path("call.noisy.wav").read_bytes(), len(list(Path().iterdir()))) == (own, 2)


def test_a_rewritten_file_is_never_more_readable_than_before(tmp_path):
    (path := tmp_path / "report.html").touch(0o600)
    with atomic_write(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
        file.write(b"new")
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, "new")


WRITER = """
import sys
from vocaps.files import atomic_write
with atomic_write(sys.argv[1]) as file:
    print(flush=True)
    sys.stdin.read()
"""


def test_a_draft_is_removed_once_its_writer_is_killed_and_not_before(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "a.txt"], **pipes) as writer:
        writer.stdout.readline()
        write_text(tmp_path / "b.txt", "b")
        assert len(list(tmp_path.iterdir())) == 2
        writer.send_signal(signal.SIGKILL)
    write_text(tmp_path / "b.txt", "b")
    assert [path.name for path in tmp_path.iterdir()] == ["b.txt"]


def test_files_written_together_are_all_replaced_or_none(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    write_together(dict.fromkeys(paths, "old"))
    with disk_with_room_for(1000), pytest.raises(vocaps.VocapsError, match=r"cannot write .*b: File too large"):
        write_together({paths[0]: "new", paths[1]: "x" * 2000, paths[2]: "new"})
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["old"] * 3


def test_a_full_cache_says_how_to_move_it():
    with disk_with_room_for(1000), pytest.raises(vocaps.VocapsError, match=r"File too large: free .* VOCAPS_CACHE"):
        cache.save_array(path := cache.cache_path("test", "full"), np.zeros(100_000))
    assert list(path.parent.iterdir()) == []
