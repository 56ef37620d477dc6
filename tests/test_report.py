"""What a report's file holds. test_report_viewer.py looks at it in browsers."""

import base64
import io
import json
import os
import re

import numpy as np
import pytest
from helpers import run_cli, silence, voice, write_wav

import vocaps
from vocaps import audio
from vocaps.viewer import report, sound


def recordings_in(path):
    return json.loads(re.search(r'id="results">(.*?)</script>', path.read_text("utf-8"), re.DOTALL)[1])["recordings"]


def decoded(clip):
    return audio.read(base64.b64decode(clip["data"]))


@pytest.fixture
def calls(tmp_path, talk):
    write_wav(tmp_path / "private" / "mon" / "a.wav", talk)
    write_wav(tmp_path / "private" / "tue" / "a.wav", voice(1.3))
    return tmp_path / "private"


def test_the_command_reports_each_file_with_timelines_options_and_names_failures(calls, tmp_path, model):
    (calls / "broken.wav").write_bytes(b"")
    done = run_cli("report", calls, "--out", out := tmp_path / "r.html", "--speakers", 1, "--min-confidence", 1)
    assert (done.returncode, "broken.wav: the file is empty" in done.stderr) == (1, True)
    assert "contains the recordings' sound" in done.stderr
    broken, monday, _ = recordings = recordings_in(out)
    assert [one["file"] for one in recordings] == ["broken.wav", "mon/a.wav", "tue/a.wav"]
    assert "private" not in out.read_text("utf-8")
    assert "empty" in broken["error"]
    expected = model.timeline(calls / "mon" / "a.wav", speakers=1, min_confidence=1)
    assert [(one["start"], one["emotion"]) for one in monday["segments"]] == [
        (round(one.start, 3), "unsure") for one in expected
    ]


def test_audio_on_stdin_is_reported_with_its_sound(tmp_path):
    assert run_cli("report", "-", "--out", tmp_path / "r.html", stdin=vocaps.SAMPLE.read_bytes()).returncode == 0
    ((clip,),) = (one["sound"] for one in recordings_in(tmp_path / "r.html"))
    assert len(decoded(clip)) == pytest.approx(len(voice()), abs=1600)


def test_downloads_are_what_the_command_writes_and_hold_the_overall_result(calls, tmp_path, model):
    (overall,) = vocaps.report(calls / "mon", tmp_path / "r.html", model=model, sound=False)
    files = {one["suffix"]: one["header"] + one["body"] for one in recordings_in(tmp_path / "r.html")[0]["downloads"]}
    assert files[".csv"] == run_cli("timeline", "a.wav", "--format", "csv", cwd=calls / "mon").stdout
    assert json.loads(files[".jsonl"].splitlines()[0]) == {"type": "overall"} | overall.as_dict() | {"file": "a.wav"}
    assert files["-overall.csv"].splitlines()[1].split(",")[2] == overall.emotion
    assert files[".vtt"].startswith("WEBVTT")


def test_sound_is_whole_then_only_the_moments_then_left_out(tmp_path, model, monkeypatch):
    samples, out = np.concatenate([silence(40), voice(), silence(40)]), tmp_path / "r.html"
    monkeypatch.setattr(report, "_best_first", lambda _: [("recording 1", 40.5, 42.5), ("recording 1", 0, 30)])

    def made(**options):
        vocaps.report((samples, 16_000), out, model=model, **options)
        return recordings_in(out)[0].get("sound"), re.search('id="sound">(.*?)<', out.read_text("utf-8"))[1]

    (whole,), about = made()
    assert (len(decoded(whole)), "Anyone who gets it" in about) == (pytest.approx(len(samples), abs=1600), True)
    (part,), about = made(max_sound_mb=0.05)
    assert (part["start"], part["end"], "moments only" in about) == (40.5, 42.5, True)
    assert decoded(part).std() == pytest.approx(samples[648_000:680_000].std(), rel=0.3)
    assert made(sound=False) == (None, "This file contains no sound.")


def test_each_rankings_best_moment_gets_its_sound_before_any_second_best():
    def moment(start, emotion, confidence, arousal):
        return {"start": start, "end": start + 5, "emotion": emotion, "confidence": confidence, "arousal": arousal}

    recordings = {
        "a": {"duration": 3600, "moments": [moment(0, "anger", 0.8, 0.8), moment(10, "sadness", 0.5, 0.1)]},
        "b": {"duration": 3600, "moments": [moment(20, "neutral", 0.99, 0.5), moment(30, "anger", 0.9, 0.9)]},
    }
    assert report._choose_sound(recordings, 2.5 * sound.size(5) / 1e6)[0] == {"a": [(10, 15)], "b": [(30, 35)]}


@pytest.mark.parametrize("seconds", [1, 30])
def test_the_estimate_of_a_sounds_size_holds_for_speech_and_noise(seconds):
    for samples in (np.resize(voice(), 16_000 * seconds), np.random.default_rng(0).normal(0, 0.2, 16_000 * seconds)):
        assert 0.6 < len(sound.whole((samples, 16_000))[0]["data"]) / sound.size(seconds) <= 1


def test_a_report_replaces_only_an_earlier_report(calls, tmp_path, model):
    (notes := tmp_path / "notes.html").write_text("<p>mine")
    recording = calls / "tue" / "a.wav"
    for out, reason in ((notes, "--overwrite"), (recording, "an input")):
        with pytest.raises(vocaps.VocapsError, match=reason):
            vocaps.report(recording, out, model=model)
    assert "--overwrite" in run_cli("report", recording, "--out", notes).stderr
    assert notes.read_text() == "<p>mine"
    vocaps.report(recording, notes, model=model, overwrite=True)
    first = notes.read_bytes()
    vocaps.report(recording, notes, model=model)
    with pytest.raises(vocaps.AudioError, match="no report was written"):
        vocaps.report(tmp_path / "missing.wav", notes, model=model)
    assert notes.read_bytes() == first


def test_any_source_and_any_file_name_can_be_reported(tmp_path, model):
    odd = write_wav(tmp_path / os.fsdecode(b"caf\xe9.wav"), voice())
    results = vocaps.report([odd, io.BytesIO(odd.read_bytes()), b"junk"], tmp_path / "r.html", model=model)
    assert [type(one) for one in results] == [vocaps.Prediction, vocaps.Prediction, vocaps.Failure]
    assert [one["file"] for one in recordings_in(tmp_path / "r.html")] == [odd.name, "recording 2", "recording 3"]


@pytest.mark.parametrize("wrong", [{"out": None}, {"model": "a.onnx"}, {"max_sound_mb": "9"}, {"colour": "red"}])
def test_a_wrong_argument_is_named(tmp_path, wrong):
    with pytest.raises(vocaps.VocapsError, match=next(iter(wrong))):
        vocaps.report(vocaps.SAMPLE, **{"out": tmp_path / "r.html"} | wrong)
