"""Recording from the default microphone, through PortAudio."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic
from typing import Any

import numpy as np

from vocaps.audio.convert import MAX_CHANNELS, SAMPLE_RATE, Converter, check_limits
from vocaps.errors import VocapsError

_READS_PER_SECOND = 10

logger = logging.getLogger(__name__)


def record(rate: int = SAMPLE_RATE) -> Iterator[np.ndarray]:
    """Endless chunks of 16 kHz mono, with silence in place of audio that was lost.

    A device that refuses mono at `rate` records in its own format.

    Raises:
        VocapsError: there is no microphone, or it fails.
    """
    check_limits(rate, 1)
    try:
        import sounddevice
    except OSError as error:
        raise VocapsError(f"{error}: install it, on Debian with `apt install libportaudio2`") from error
    except Exception as error:  # The import initializes PortAudio. If that fails, PortAudioError cannot be imported.
        raise VocapsError(f"cannot start PortAudio to record from the microphone: {error}") from error
    try:
        microphone, rate, channels = _open(sounddevice, rate)
        with microphone:
            converter = Converter(rate, channels)
            for chunk in _read(microphone, rate, channels):
                yield converter.convert(chunk)[0]
    except (sounddevice.PortAudioError, ValueError) as error:  # ValueError: the default device has no input channels.
        raise VocapsError(f"cannot record from the microphone: {error}") from error


def _open(sounddevice: Any, rate: int) -> tuple[Any, int, int]:
    def attempt(rate: int, channels: int) -> tuple[Any, int, int]:
        return sounddevice.RawInputStream(samplerate=rate, channels=channels, dtype="float32"), rate, channels

    with suppress(sounddevice.PortAudioError):
        return attempt(rate, 1)
    device = sounddevice.query_devices(kind="input")
    own_rate = round(device["default_samplerate"])
    with suppress(sounddevice.PortAudioError):
        return attempt(own_rate, 1)
    return attempt(own_rate, min(device["max_input_channels"], MAX_CHANNELS))


def _read(microphone: Any, rate: int, channels: int) -> Iterator[np.ndarray]:
    began, count, size = monotonic(), 0, rate // _READS_PER_SECOND
    while True:
        data, overflowed = microphone.read(size)
        if overflowed:
            # PortAudio does not say how much it dropped, so the time that has passed must.
            lost = max(round((monotonic() - began) * rate) - count - size - microphone.read_available, 0)
            logger.warning("input overflow: %.2f s of audio were lost at %.2f s", lost / rate, count / rate)
            for done in range(0, lost, rate):
                yield np.zeros((channels, min(lost - done, rate)), np.float32)
            count += lost
        count += size
        yield np.frombuffer(data, np.float32).reshape(-1, channels).T
