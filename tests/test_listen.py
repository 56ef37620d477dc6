import io
import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from helpers import json_lines, run_cli, silence, voice, write_wav

from vocaps import VocapsError, audio
from vocaps.audio import microphone
from vocaps.cli.listen import listen


class PortAudioError(Exception):
    pass


class Device:
    """Hears `samples` in its one format, drops `lost` (from and to, in seconds), and ends with Ctrl-C."""

    read_available = 0

    def __init__(self, samples, rate=16_000, channels=1, lost=(0, 0)):
        heard = audio.read((samples, round(16_000**2 / rate)))  # As many samples as `rate` gives.
        self.frames = np.zeros((len(heard), channels), np.float32)
        self.frames[:, -1] = heard
        self.rate, self.channels, self.lost, self.at = rate, channels, lost, 0

    def open(self, samplerate, channels, dtype):
        if (samplerate, channels, dtype) != (self.rate, self.channels, "float32"):
            raise PortAudioError("Invalid sample rate")
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def read(self, count):
        overflowed = self.lost[0] <= self.at / self.rate < self.lost[1]
        if overflowed:
            self.at = round(self.lost[1] * self.rate)
        self.read_available = self.rate // 2 * overflowed
        if self.at + count > len(self.frames):
            raise KeyboardInterrupt
        self.at += count
        return self.frames[self.at - count : self.at].tobytes(), overflowed


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(device, **changed):
        described = {"default_samplerate": float(device.rate), "max_input_channels": device.channels}
        names = {"RawInputStream": device.open, "query_devices": lambda kind: described, **changed}
        module = SimpleNamespace(__spec__=ModuleSpec("sounddevice", None), PortAudioError=PortAudioError, **names)
        monkeypatch.setitem(sys.modules, "sounddevice", module)
        monkeypatch.setattr(microphone, "monotonic", lambda: 50 + (device.at + device.read_available) / device.rate)

    return plug_in


@pytest.fixture
def listened(capsys, monkeypatch):
    def listened(samples=None, **options):
        if samples is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(samples.tobytes())))
        listen("mic" if samples is None else "-", pcm="f32le", format="jsonl", **options)
        return json_lines(capsys.readouterr().out)

    return listened


@pytest.fixture(scope="module")
def two_sentences():
    return np.concatenate([silence(0.5), voice(), silence(4), voice(1.2), silence(0.5)])


def spans(rows):
    return np.array([(row["start"], row["end"]) for row in rows])


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (48_000, 1), (32_000, 2)])
def test_a_microphone_records_in_its_own_format(plug_in, listened, two_sentences, rate, channels):
    plug_in(Device(two_sentences, rate, channels))
    heard, piped = listened(), listened(two_sentences)
    assert len(piped) >= 2
    assert spans(heard) == pytest.approx(spans(piped), abs=0.1)


def test_an_overflow_is_reported_and_later_times_stay_right(plug_in, listened, two_sentences, caplog):
    plug_in(Device(two_sentences, lost=(4, 6.5)))
    assert spans(listened()) == pytest.approx(spans(listened(two_sentences)), abs=0.01)
    assert caplog.messages == ["input overflow: 2.50 s of audio were lost at 4.00 s"]


def test_a_missing_microphone_is_named(plug_in, listened):
    def absent(**_):
        raise PortAudioError("Error querying device -1")

    plug_in(Device(silence(1)), RawInputStream=absent, query_devices=absent)
    with pytest.raises(VocapsError, match="cannot record from the microphone: Error querying device"):
        listened()


def test_portaudio_failure_at_import_is_reported(listened, monkeypatch, tmp_path):
    (tmp_path / "sounddevice.py").write_text(
        "class PortAudioError(Exception): ...\nraise PortAudioError('Error initializing PortAudio')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    with pytest.raises(VocapsError, match=r"cannot start PortAudio.*Error initializing PortAudio"):
        listened()


def test_portaudio_failure_while_recording_keeps_earlier_segments(plug_in, listened, capsys):
    device = Device(voice())
    chunks = [(chunk.tobytes(), False) for chunk in np.array_split(device.frames, 10)]
    device.read = mock.Mock(side_effect=[*chunks, PortAudioError("Unanticipated host error")])
    plug_in(device)
    with pytest.raises(VocapsError, match="cannot record from the microphone: Unanticipated host error"):
        listened()
    assert json_lines(capsys.readouterr().out)


def streamed(model, samples, **options):
    stream = model.stream(**options)
    return [segment.as_dict() for segment in stream.feed(samples) + stream.finish()]


def test_speakers_and_baseline_reach_the_stream(model, talk):
    options = "--pcm", "f32le", "--format", "jsonl", "--speakers", 1, "--no-baseline"
    rows = json_lines(run_cli("listen", *options, stdin=talk.tobytes()).stdout)
    assert rows == streamed(model, talk, speakers=1, baseline=False)


@pytest.mark.parametrize("speakers", ["0", "two", "1.5"])
def test_a_wrong_number_of_speakers_is_refused(listened, speakers):
    with pytest.raises(VocapsError, match='"auto" or a number'):
        listened(silence(1), speakers=speakers)


def test_a_reference_adjusts_the_scores(model, listened, talk, tmp_path):
    reference = write_wav(tmp_path / "neutral.wav", voice(1.3))
    rows = listened(talk, reference=[str(reference)])
    assert rows == streamed(model.with_reference(reference), talk)
    assert rows != streamed(model, talk)


def test_a_missing_reference_is_named(listened):
    with pytest.raises(VocapsError, match=r"absent\.wav: no such file"):
        listened(silence(1), reference=["absent.wav"])
