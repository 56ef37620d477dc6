import csv
import io
import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import json_lines, run_cli, silence, voice, write_wav

import vocaps
from vocaps import audio
from vocaps.inference.model import SHIPPED_MODEL


def without(*modules):
    """A command that runs the CLI as if `modules` were not installed."""
    return [sys.executable, "-c", f"import sys; sys.modules.update(dict.fromkeys({modules})); import vocaps.__main__"]


def test_the_shipped_model_is_small_and_saw_no_check_set(model):
    assert model.labels == ["anger", "disgust", "fear", "happiness", "neutral", "sadness", "surprise"]
    acted = {"emodb", "crema-d", "ysed", "banglaser", "javanese", "indowave"}
    assert set(model.info.corpora) == {*acted, "librispeech", "voices-train", "words"}
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.parent.iterdir()) < 25e6


def test_the_shipped_model_recognises_unseen_actors(model, corpora, tmp_path):
    report = vocaps.evaluate([corpora / f"ravdess/Actor_{actor}" for actor in range(13, 21)], tmp_path, model=model)
    assert report["uar"] > 0.52  # Of seven emotions.
    assert report["audit"]["speaker_independent"]


def test_music_and_noise_that_the_detector_never_heard_get_no_emotion(model, corpora):
    results = list(model.predict_many((corpora / "nonspeech").glob("music-vibeace*")))
    assert [result.emotion for result in results] == [None] * 12


def test_gain_and_digital_silence_change_nothing(model):
    expected = model.predict((voice(), 16_000)).scores
    assert model.predict((np.concatenate([silence(1.234), voice(), silence(7)]), 16_000)).scores == pytest.approx(
        expected, abs=1e-6
    )
    assert model.predict((voice() / 1000, 16_000)).scores == pytest.approx(expected, abs=0.02)


def test_a_long_file_is_judged_on_all_its_speech(model):
    first, second = (model.predict((voice(speed), 16_000)).scores["neutral"] for speed in (1.3, 2))
    long = np.concatenate([voice(1.3), *[silence(2), voice(2)] * 30]), 16_000
    whole = model.predict(long, baseline=False).scores["neutral"]
    assert abs(whole - second) < abs(whole - first) / 2


def test_a_reference_makes_its_own_voice_more_neutral(model, tmp_path):
    high = write_wav(tmp_path / "high.wav", voice(2))
    before, after = model.predict(high), model.with_reference(high).predict(high)
    assert after.scores["neutral"] > before.scores["neutral"] + 0.1
    assert model.predict(high) == before
    assert json_lines(run_cli("predict", high, "--reference", high, "--format", "jsonl").stdout) == [after.as_dict()]
    with pytest.raises(vocaps.AudioError, match="no speech"):
        model.with_reference((silence(1), 16_000))


def test_a_weak_answer_becomes_unsure(model):
    sure, weak = (model.predict(vocaps.SAMPLE, min_confidence=least) for least in (0.1, 1))
    assert (weak.emotion, weak.scores) == ("unsure", sure.scores)
    assert sum(sure.scores.values()) == pytest.approx(1)


def test_bad_files_get_a_line_each_and_the_rest_go_on(tmp_path, model):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio")
    shutil.copy(vocaps.SAMPLE, tmp_path / "good.xyz")
    result = run_cli("predict", "missing.wav", "empty.wav", "./good.xyz", "text.wav", "--format", "jsonl", cwd=tmp_path)
    rows = json_lines(result.stdout)
    named = [line.partition(":")[0] for line in result.stderr.splitlines()[:3]]
    assert (result.returncode, named) == (1, ["missing.wav", "empty.wav", "text.wav"])
    assert [set(row) for row in rows[:2]] == [{"file", "error"}] * 2
    assert rows[2] == model.predict(vocaps.SAMPLE).as_dict() | {"file": "./good.xyz"}


def test_file_names_stay_text(tmp_path, model):
    names = ["=1+1.wav", "a\x1b[2J\nb.wav", os.fsdecode(b"caf\xe9.wav")]
    for name in names:
        shutil.copy(vocaps.SAMPLE, tmp_path / name)
    table, jsonl, sheet = (
        run_cli("predict", *names, "--format", kind, cwd=tmp_path).stdout for kind in ("table", "jsonl", "csv")
    )
    assert (len(table.splitlines()), "\x1b" in table) == (4, False)
    assert [row["file"] for row in json_lines(jsonl)] == names
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert list(rows[0]) == [
        "file",
        "duration",
        "emotion",
        "confidence",
        *model.labels,
        "error",
        "arousal",
        "valence",
        "dominance",
        "warnings",
    ]
    assert [row["file"] for row in rows[:2]] == ["'=1+1.wav", names[1]]


def test_a_large_folder_gives_the_same_rows_as_single_files(tmp_path, model):
    samples = voice()
    for number in range(620):
        write_wav(tmp_path / f"{number:03}.wav", samples[40 * number : 40 * number + 8000])
    rows = json_lines(run_cli("predict", tmp_path, "--format", "jsonl", "--jobs", 2).stdout)
    assert rows == [model.predict(file).as_dict() for file in audio.find_media([tmp_path])]


def test_predicting_leaves_no_telemetry_or_other_trace(tmp_path):
    assert run_cli("predict", env={"HOME": str(tmp_path)}).returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_input_at_and_past_the_limits_fits_a_memory_cap(tmp_path):
    def run(*arguments):
        return run_cli(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2))

    widest = np.repeat(voice()[:16_000], 24)[:, None].repeat(32, axis=1)
    assert run("predict", write_wav(tmp_path / "widest.wav", widest, 384_000), "--jobs", 2).returncode == 0
    # At 1 Hz, this small file would be 32 GB of samples.
    assert "outside the limits" in run("predict", write_wav(tmp_path / "slow.wav", np.zeros(500_000), 1)).stderr
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    assert "larger than the limit" in run("corpus", tmp_path / "huge.csv").stderr


def test_a_folder_without_recordings_is_an_error(tmp_path):
    assert "found no recordings" in run_cli("predict", tmp_path).stderr


def test_a_base_install_predicts_and_names_missing_extras(tmp_path):
    base = without("torch", "onnx", "scipy", "parselmouth", "matplotlib", "fastapi", "sounddevice", "ray", "jinja2")

    def run(*arguments):
        return subprocess.run([*base, *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path)

    sample = run("predict")
    assert (sample.returncode, "synthetic" in sample.stderr) == (0, True)
    assert run("timeline", vocaps.SAMPLE).returncode == 0
    needs = {
        "train": ("train", ".", "--out", "m"),
        "serve": ("serve",),
        "mic": ("listen", "mic"),
        "ray": ("predict", "--ray", "auto"),
    }
    for extra, command in needs.items():
        assert f"needs vocaps[{extra}]" in run(*command).stderr


@pytest.mark.parametrize("ending", ["closed pipe", "ctrl-c"])
def test_a_run_that_is_cut_short_ends_quietly(ending):
    command = [sys.executable, "-m", "vocaps", "predict", "--format", "jsonl", *[str(vocaps.SAMPLE)] * 3000]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    options = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        for _ in range(200):
            process.stdout.readline()
        process.stdout.close() if ending == "closed pipe" else os.killpg(process.pid, signal.SIGINT)
        assert process.stderr.read() == b""
        assert process.wait() != 0
