import io
import tracemalloc

import av
import numpy as np
import pytest
from helpers import silence, voice, write_wav

from vocaps import audio
from vocaps.audio.crosstalk import remove_crosstalk
from vocaps.audio.encode import encode_spans

RATE = 16_000


def side(speed, starts, decibels=0, seconds=16):
    """One person, who says the same sentence at each of `starts`."""
    samples, sentence = silence(seconds), voice(speed)[: round(2.5 * RATE)]
    for start in starts:
        samples[start * RATE :][: len(sentence)] = sentence * 10 ** (decibels / 20)
    return samples


def leak(samples, decibels, delay=0.003, response=(1,)):
    size = 2 * len(samples)
    shaped = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))
    shaped = np.concatenate([silence(delay), shaped])[: len(samples)]
    return (shaped * 10 ** (decibels / 20) * samples.std() / shaped.std()).astype(np.float32)


def hiss(samples, decibels=-85):
    return (samples + np.random.default_rng(0).normal(0, 10 ** (decibels / 20), np.shape(samples))).astype(np.float32)


def room(seconds=0.5):
    time = np.arange(round(seconds * RATE)) / RATE
    return np.random.default_rng(1).normal(size=len(time)) * 10 ** (-3 * time / seconds)


def telephone():
    time = np.arange(-32, 33) / RATE
    return (6800 * np.sinc(6800 * time) - 600 * np.sinc(600 * time)) * np.hanning(65)


def cleaned(samples):
    return np.concatenate([block.samples for block in audio.Recording((samples, RATE), mix=False)], axis=1)


def speech(model, source, channels=2):
    """Whether each channel has speech in each tenth of a second."""
    found = np.zeros((channels, 600), bool)
    for segment in model.timeline(source, per_channel=True).phrases():
        found[segment.channel, round(10 * segment.start) : round(10 * segment.end)] = True
    return found


def assert_only_own_speech(model, source, sides):
    for found, own in zip(speech(model, source, len(sides)), sides, strict=True):
        (alone,) = speech(model, (own, RATE), 1)
        assert np.count_nonzero(found & ~np.convolve(alone, np.ones(7), "same").astype(bool)) == 0
        assert np.count_nonzero(found & alone) >= 0.9 * np.count_nonzero(alone)


@pytest.mark.parametrize(("decibels", "delay"), [(-20, 0), (-40, 0.002), (-60, 0.02)])
def test_a_leak_into_a_silent_channel_is_not_speech(model, tmp_path, decibels, delay):
    talker = side(1, [0], seconds=3)
    path = write_wav(tmp_path / "call.wav", np.stack([talker, leak(talker, decibels, delay)], axis=1))
    assert_only_own_speech(model, path, [talker, silence(3)])


@pytest.mark.parametrize(
    ("quieter", "path"),
    [
        (0, {"decibels": -20, "delay": 0}),
        (-30, {"decibels": -20, "delay": 0}),
        (-25, {"decibels": -25, "delay": 0.03}),
        (0, {"decibels": -25, "delay": 0.25, "response": telephone()}),
        (0, {"decibels": -20, "delay": 0.01, "response": room()}),
        (-25, {"decibels": -30, "delay": 0.01, "response": room()}),
    ],
    ids=["no delay", "quieter than the leak", "as quiet as the leak", "line echo", "room", "room and quiet"],
)
def test_each_side_keeps_its_own_speech_and_overlap(model, quieter, path):
    one, other = side(0.9, [0, 8, 13]), side(1.25, [4, 9], quieter)
    call = hiss([one + leak(other, **path), other + leak(one, **path)])
    assert_only_own_speech(model, (call, RATE), hiss([one, other]))


def test_a_quiet_speaker_who_only_ever_overlaps_is_kept_without_the_leak():
    one, other = side(0.9, [0, 4, 8, 12]), side(1.25, [0, 4, 8, 12], -28)
    error = cleaned(hiss([one, other + leak(one, -20)]))[1] - other
    assert error.var() < 0.1 * other.var()


def test_three_channels_that_all_leak_into_each_other(model):
    sides = [side(0.85, [0, 12]), side(1.1, [4, 13]), side(1.35, [8])]
    leaks = [sum(leak(sides[at - step], -20, 0.004 * (at + step)) for step in (1, 2)) for at in range(3)]
    assert_only_own_speech(model, (hiss(np.add(sides, leaks)), RATE), hiss(sides))


@pytest.mark.parametrize(("container", "codec"), [("ogg", "libopus"), ("mp3", "libmp3lame"), ("ipod", "aac")])
def test_a_leak_is_found_after_a_lossy_codec(model, container, codec):
    one, other = side(0.9, [0, 8, 13]), side(1.25, [4, 9])
    frame = av.AudioFrame.from_ndarray(hiss([one + leak(other, -30), other + leak(one, -30)]), "fltp", "stereo")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, RATE, layout="stereo", bit_rate=40_000)
        output.mux(stream.encode(frame) + stream.encode(None))
    assert_only_own_speech(model, file.getvalue(), hiss([one, other]))


def test_a_leak_that_has_changed_later_in_a_call_is_learnt_anew(model):
    talker = side(1, range(0, 48, 4), seconds=48)
    change = 31 * RATE
    moved = np.concatenate([leak(talker, -40)[:change], leak(talker, -22, 0.12)[change:]])
    assert_only_own_speech(model, (hiss([talker, moved]), RATE), [hiss(talker), silence(48)])


@pytest.mark.parametrize(
    "make",
    [
        lambda one: [one, side(1.25, [1, 9])],
        lambda one: [one, side(1, [1, 9], -30)],
        lambda one: hiss([one, side(1.25, [0, 8], -30)]) + 0.01 * np.sin(np.arange(len(one), dtype="f4") / 17),
        lambda one: [one, one],
        lambda one: [one, -one],
        lambda one: [one, leak(one, -6, 0.001)],
        lambda one: [one, 0 * one],
        lambda one: [0 * one, 0 * one],
        lambda one: [one[8000:8003], one[9000:9003]],
    ],
    ids=["two sides", "one voice", "hum", "identical", "opposed", "stereo", "one silent", "silent", "three samples"],
)
def test_a_recording_without_a_leak_is_unchanged(make):
    samples = np.array(make(side(1, [0, 8, 12])))
    assert np.array_equal(cleaned(samples), samples)


def test_blocks_of_any_size_give_the_same_samples_and_keep_their_places():
    talker = side(1, range(0, 40, 4), seconds=40)
    call = hiss([talker, side(1.3, [2, 15, 30], seconds=40) + leak(talker, -25)])
    after_gap = 3600 * RATE

    def through(size):
        blocks = [(at, call[:, at : at + size]) for at in range(0, call.shape[1], size)]
        return list(remove_crosstalk([*blocks, (after_gap, call[:, :RATE]), (after_gap + RATE, call[:1, :RATE])]))

    small, large = through(777), through(10**7)
    assert [(at, samples.shape) for at, samples in small] == [(at, samples.shape) for at, samples in large]
    assert all(np.array_equal(one, other) for (_, one), (_, other) in zip(small, large, strict=True))
    starts, ends = [at for at, _ in small], [at + samples.shape[1] for at, samples in small]
    assert starts == [0, *ends[:-3], after_gap, after_gap + RATE]
    assert ends[-3] == call.shape[1]


def test_memory_does_not_grow_with_the_call():
    talker = side(1, [0], seconds=4)
    block = hiss([talker, leak(talker, -30)])

    def peak(count):
        tracemalloc.start()
        for _ in remove_crosstalk((at * block.shape[1], block.copy()) for at in range(count)):
            pass
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(100) < 1.5 * peak(20)


def test_a_clip_of_one_channel_is_what_was_recorded():
    talker = side(1, [0], seconds=3)
    call = np.stack([talker, leak(talker, -20)])
    ((_, clip),) = encode_spans((call, RATE), [(0, 3)], channels=[1])
    assert audio.read(clip) == pytest.approx(call[1], abs=1e-4)
