"""Defaults of `moments`, `embed`, the table and `--transcribe`, and the speech that a baseline needs."""

import numpy as np
import pytest
from commands import command
from helpers import silence, voice, write_wav

import vocaps
from vocaps.cli.analysis_options import with_whisper_model


def test_short_speaker_in_long_call_has_no_baseline(model):
    samples = np.concatenate([np.tile(voice(), 5), voice(1.3)])
    change, end = 5 * len(voice()) / 16_000, len(samples) / 16_000
    turns = [(0, change, "long"), (change, end, "short")]
    adjusted = model.timeline((samples, 16_000), turns=turns)
    unadjusted = model.timeline((samples, 16_000), turns=turns, baseline=False)
    assert adjusted[0].scores != unadjusted[0].scores
    assert adjusted[1].scores == unadjusted[1].scores


def test_moments_by_valence_start_with_most_negative(model):
    sources = [(voice(speed), 16_000) for speed in (0.8, 1.0, 1.4)]
    valences = [moment.valence for source in sources for moment in model.timeline(source).moments()]
    assert [moment.valence for moment in model.moments(sources, top=2, by="valence")] == sorted(valences)[:2]


def test_moments_skip_unreadable_source(model, caplog):
    assert model.moments(["missing.wav", vocaps.SAMPLE]) == model.moments(vocaps.SAMPLE)
    assert "missing.wav: no such file" in caplog.text


def test_moments_raise_if_no_source_is_readable(model):
    with pytest.raises(vocaps.AudioError, match=r"missing\.wav: no such file"):
        model.moments("missing.wav")


@pytest.mark.parametrize("flags", [[], ["--segments"]])
@pytest.mark.parametrize("speech_files", [[], [str(vocaps.SAMPLE)]])
def test_embed_succeeds_on_clip_without_speech(tmp_path, speech_files, flags):
    silent = write_wav(tmp_path / "silent.wav", silence(2))
    result = command("embed", silent, *speech_files, "--out", tmp_path / "vectors.npz", *flags)
    assert result.status == 0
    assert "silent.wav: warning: no speech" in result.stderr
    assert sorted(set(np.load(tmp_path / "vectors.npz")["files"])) == speech_files


def test_embed_writes_nothing_if_every_file_fails(tmp_path):
    assert command("embed", tmp_path / "missing.wav", "--out", tmp_path / "vectors.npz").status == 1
    assert not (tmp_path / "vectors.npz").exists()


@pytest.mark.parametrize("name", ["timeline", "moments"])
def test_table_of_one_mono_file_omits_channel_and_file(name):
    header, first_row, *_ = command(name, vocaps.SAMPLE).stdout.splitlines()
    assert header.split() == ["speaker", "start", "end", "emotion", "confidence", "arousal", "valence"]
    assert len(first_row.split()) == 7


def test_table_of_directory_names_files(tmp_path):
    write_wav(tmp_path / "a.wav", voice())
    assert "a.wav" in command("timeline", tmp_path).stdout


@pytest.mark.parametrize("argument", ["clals/", "clals", "calls/mondy", "small.wav", "*.wav"])
def test_mistyped_path_after_transcribe_stays_path(argument):
    assert with_whisper_model(["--transcribe", argument, "calls"]) == ["--transcribe", argument, "calls"]


@pytest.mark.parametrize("argument", ["turbo", "small.en", "distil-large-v3.5", "Systran/faster-whisper-tiny"])
def test_model_name_after_transcribe_is_model(argument):
    assert with_whisper_model(["--transcribe", argument, "calls"]) == ["--whisper-model", argument, "calls"]
