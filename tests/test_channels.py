"""Two-channel calls are kept apart by default, and other stereo is mixed."""

import io
import os
from unittest import mock

import numpy as np
import pytest
from commands import command
from helpers import json_lines, run_cli, silence, voice, write_wav

import vocaps
from vocaps import audio
from vocaps.audio import recording

RATE = audio.SAMPLE_RATE
BOTH_SIDES = {(0, "1"), (1, "2")}


def place(samples, start_seconds, total_seconds):
    output = silence(total_seconds)
    output[round(start_seconds * RATE) :][: len(samples)] = samples
    return output


def add_noise(samples, amplitude=1e-4):
    return samples + np.random.default_rng(0).normal(0, amplitude, samples.shape).astype(np.float32)


def get_tracks(segments):
    return {(segment.channel, segment.speaker) for segment in segments}


def get_channels(segments):
    return {segment.channel for segment in segments}


@pytest.fixture(scope="module")
def call():
    """(2, samples): channel 0 speaks at 0.5 s and 8 s, and channel 1 at 4.5 s and 12 s."""
    left = place(voice(0.9), 0.5, 16) + place(voice(0.9), 8, 16)
    right = place(voice(1.25), 4.5, 16) + place(voice(1.25), 12, 16)
    return np.stack([left, right])


CALLS = {
    "clean": lambda call: call,
    "noisy": lambda call: add_noise(call, 0.1 * call.std()),
    "quiet side": lambda call: add_noise(call * [[1], [0.03]]),
    "leak": lambda call: add_noise(call + 0.1 * np.roll(call[::-1], 80, axis=1)),
    "dc offset": lambda call: call + np.float32(0.2),
    "unused third channel": lambda call: np.stack([*call, silence(16)]),
}
STEREO = {
    "dual mono": lambda call: np.stack([call.sum(axis=0)] * 2),
    "room": lambda call: add_noise(call + 0.5 * np.roll(call[::-1], 30, axis=1)),
    "room with unequal gain": lambda call: add_noise(call + 0.5 * np.roll(call[::-1], 30, axis=1)) * [[1], [0.1]],
    "one dead channel": lambda call: add_noise(np.stack([call.sum(axis=0), silence(16)])),
    "tones on one channel": lambda call: np.stack([call[0], place(0.3 * np.sin(np.arange(2 * RATE) / 5), 5, 16)]),
    "panned introduction": lambda call: np.concatenate([call, *[np.stack([call.sum(axis=0)] * 2)] * 3], axis=1),
}


@pytest.mark.parametrize("name", CALLS)
def test_call_has_one_speaker_per_channel(model, call, name):
    assert get_tracks(model.timeline((CALLS[name](call), RATE))) == BOTH_SIDES


@pytest.mark.parametrize("name", STEREO)
def test_other_stereo_is_mixed(model, call, name):
    source = STEREO[name](call), RATE
    assert list(model.timeline(source)) == list(model.timeline(source, per_channel=False))


def test_side_that_is_silent_for_ten_minutes_is_found(model, call):
    first_minute = np.stack([place(voice(), 1, 60), silence(60)])
    samples = np.concatenate([*[first_minute] * 11, call[:, : 8 * RATE]], axis=1)
    assert get_tracks(model.timeline((samples, RATE))) == BOTH_SIDES


@pytest.mark.parametrize("options", [{"per_channel": False}, {"speakers": 1}, {"speakers": 3}])
def test_option_mixes_call(model, call, options):
    assert get_channels(model.timeline((call, RATE), **options)) == {None}


def test_matching_speaker_count_keeps_call_apart(model, call):
    assert get_tracks(model.timeline((call, RATE), speakers=2)) == BOTH_SIDES


def test_invalid_per_channel_is_rejected(model):
    with pytest.raises(vocaps.VocapsError, match="per_channel"):
        model.timeline(vocaps.SAMPLE, per_channel="no")


@pytest.mark.parametrize(
    "compute",
    [
        lambda model, source, **options: model.predict(source, **options).scores,
        lambda model, source, **options: next(model.predict_many([source], **options)).scores,
        lambda model, source, **options: model.explain(source, **options).prediction.scores,
        lambda model, source, **options: model.embed(source, **options).tolist(),
        lambda model, source, **options: model.moments([source], **options),
    ],
    ids=["predict", "predict_many", "explain", "embed", "moments"],
)
def test_every_method_keeps_call_apart(model, call, compute):
    overlapping = np.stack([call[0], np.roll(call[1], -2 * RATE)]), RATE
    default = compute(model, overlapping)
    assert default == compute(model, overlapping, per_channel=True)
    assert default != compute(model, overlapping, per_channel=False)


@pytest.mark.parametrize("name", ["timeline", "moments"])
@pytest.mark.parametrize(("flags", "expected"), [([], {0, 1}), (["--no-per-channel"], {None})])
def test_command_follows_channel_flag(call, tmp_path, name, flags, expected):
    rows = json_lines(command(name, write_wav(tmp_path / "a.wav", call.T), "--format", "jsonl", *flags).stdout)
    assert {row["channel"] for row in rows} == expected


@pytest.mark.parametrize(("flags", "per_channel"), [([], True), (["--no-per-channel"], False)])
def test_predict_command_follows_channel_flag(model, call, tmp_path, flags, per_channel):
    path = write_wav(tmp_path / "a.wav", np.stack([call[0], np.roll(call[1], -2 * RATE)]).T)
    rows = json_lines(command("predict", path, "--format", "jsonl", *flags).stdout)
    assert rows == [model.predict(path, per_channel=per_channel).as_dict()]


def test_call_on_stdin_is_kept_apart(call, tmp_path):
    result = run_cli("timeline", "-", "--format", "jsonl", stdin=write_wav(tmp_path / "a.wav", call.T).read_bytes())
    assert {(row["channel"], row["speaker"]) for row in json_lines(result.stdout)} == BOTH_SIDES


def test_call_in_file_object_is_kept_apart(model, call, tmp_path):
    assert get_tracks(model.timeline(io.BytesIO(write_wav(tmp_path / "a.wav", call.T).read_bytes()))) == BOTH_SIDES


def test_ordinary_stereo_is_decoded_once(model, call):
    with mock.patch.object(recording, "open_source", side_effect=recording.open_source) as open_source:
        model.timeline((STEREO["room"](call), RATE))
    assert open_source.call_count == 1


def test_turns_without_channels_are_heard_on_their_speakers_channel(model, call):
    overlapping = call + np.stack([silence(16), place(voice(1.25)[RATE // 2 : 3 * RATE // 2], 9, 16)])
    turns = [(0.5, 4, "A"), (4.5, 7.5, "B"), (8, 11.5, "A"), (9, 10, "B"), (12, 15, "B")]
    assert [segment.channel for segment in model.timeline((overlapping, RATE), turns=turns)] == [0, 1, 0, 1, 1]


def test_no_per_channel_overrides_channels_of_turns(model, call):
    timeline = model.timeline((call, RATE), turns=[(0.5, 4, "A", 0), (4.5, 7.5, "B", 1)], per_channel=False)
    assert get_tracks(timeline) == {(None, "A"), (None, "B")}


@pytest.mark.parametrize(
    "inverted", [slice(7 * RATE + 4000, None), slice(None, 7 * RATE + 4000), slice(4 * RATE, 12 * RATE)]
)
def test_polarity_change_loses_no_speech(call, inverted):
    mono = call.sum(axis=0)
    stereo = np.stack([mono, mono])
    stereo[1, inverted] *= -1
    assert audio.read((stereo, RATE)) == pytest.approx(mono, abs=0.01)


def test_inverted_channel_of_varying_level_keeps_one_sign():
    mono = voice()
    gain = np.where(np.arange(len(mono)) // 4000 % 2, 1.01, 0.99).astype(np.float32)
    assert np.corrcoef(audio.read((np.stack([mono, -gain * mono]), RATE)), mono)[0, 1] > 0.99


def test_real_calls_have_two_speakers(model, corpora):
    calls = sorted((corpora / "calls-train/audio").iterdir())[:3]
    assert [get_tracks(model.timeline(os.fspath(path))) for path in calls] == [BOTH_SIDES] * 3
