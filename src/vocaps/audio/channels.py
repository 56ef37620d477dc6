"""Detecting whether each channel carries its own party, as in a call, or all carry the same sound."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from vocaps.audio.convert import Chunk
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.recording import Recording
from vocaps.audio.reread import rereadable
from vocaps.audio.source import Source, open_source

_FRAMES_PER_SECOND = 20
_NOISE_QUANTILE = 0.1
_MIN_SIGNAL_TO_NOISE = 10 ** (10 / 10)
_ACTIVE_RANGE = 10 ** (25 / 10)
"""How far the power of an active frame may lie below the channel's own peak."""
_MIN_SEPARATION = 10 ** (12 / 10)
"""Two microphones of one stereo pair differ by less, and crosstalk removal needs 10 dB."""
_MIN_POWER = 1e-9  # About one step of 16-bit audio.
_MIN_EXCLUSIVE_FRAMES = 6
_MIN_EXCLUSIVE_SHARE = 0.4
_FIRST_CHECK_FRAMES = 10 * _FRAMES_PER_SECOND


class _SeparateChannelsError(Exception):
    """Interrupts the processing of a mix whose channels have turned out to be separate."""


class _ChannelDetector:
    """Measures each channel's power per frame while a recording is decoded.

    With `interrupt`, `observe` raises `_SeparateChannelsError` once the audio so far has separate channels.
    """

    def __init__(self, *, interrupt: bool = False) -> None:
        self._powers: list[np.ndarray] = []
        self._frame_count = 0
        self._next_check = _FIRST_CHECK_FRAMES if interrupt else np.inf

    def observe(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Yield `chunks` unchanged."""
        for chunk in chunks:
            if len(chunk.samples) > 1 and chunk.samples.size:
                self._powers.append(_compute_frame_powers(chunk))
                self._frame_count += self._powers[-1].shape[1]
            if self._frame_count >= self._next_check:
                # Geometric growth keeps the total cost of the checks linear in the duration.
                self._next_check = 1.5 * self._frame_count
                if self.is_separate():
                    raise _SeparateChannelsError
            yield chunk

    def is_separate(self) -> bool:
        """Whether much of the sound is exclusive to one channel, and not always to the same one."""
        if self._frame_count < 2 * _MIN_EXCLUSIVE_FRAMES:
            return False
        channel_count = min(map(len, self._powers))
        powers = np.concatenate([block[:channel_count] for block in self._powers], axis=1)
        ordered = np.sort(powers, axis=1)
        noise = ordered[:, int(_NOISE_QUANTILE * self._frame_count), None]
        peak = ordered[:, -_MIN_EXCLUSIVE_FRAMES, None]
        # Each channel has its own threshold, since one side of a call is often much quieter or noisier.
        active = powers > np.maximum(_MIN_SIGNAL_TO_NOISE * noise, peak / _ACTIVE_RANGE).clip(min=_MIN_POWER)
        signal = (powers - 2 * noise).clip(min=0)
        exclusive = active & (signal > _MIN_SEPARATION * (signal.sum(axis=0) - signal))
        party_count = np.count_nonzero(exclusive.sum(axis=1) >= _MIN_EXCLUSIVE_FRAMES)
        return bool(party_count > 1 and exclusive.sum() >= _MIN_EXCLUSIVE_SHARE * active.any(axis=0).sum())


def _compute_frame_powers(chunk: Chunk) -> np.ndarray:
    """(channels, frames): each frame's variance, which ignores a DC offset."""
    channel_count, sample_count = chunk.samples.shape
    frame_size = min(chunk.rate // _FRAMES_PER_SECOND, sample_count)
    frames = chunk.samples[:, : sample_count - sample_count % frame_size].reshape(channel_count, -1, frame_size)
    frames = np.ascontiguousarray(frames)
    return np.vecdot(frames, frames) / frame_size - frames.mean(axis=2) ** 2


def has_separate_channels(source: Source) -> bool:
    """Whether at least two channels of `source` carry sound of their own. A mono source is not read to its end."""
    detector = _ChannelDetector()
    for chunk in detector.observe(open_source(source, Losses())):
        if len(chunk.samples) == 1:
            return False
    return detector.is_separate()


def process_by_channel_layout[Result](
    source: Source, process: Callable[[Recording], Result], accept: Callable[[Result], bool], max_seconds: float
) -> Result:
    """Process a recording per channel if its channels are separate, and otherwise mixed.

    The whole recording decides, so a party who joins late is found. Detection runs during processing: mono and
    ordinary stereo are decoded once, and for a call only the work on its first seconds is discarded.

    Args:
        source: the recording.
        process: reads a `Recording` to its end. It may be interrupted, and is called up to three times.
        accept: whether a per-channel result is valid. If not, the mix is processed instead.
        max_seconds: the limit on the recording's duration.

    Returns:
        The result of `process`.
    """
    source = rereadable(source)
    detector = _ChannelDetector(interrupt=True)
    try:
        result = process(Recording(source, max_seconds=max_seconds, observe=detector.observe))
        if not detector.is_separate():
            return result
    except _SeparateChannelsError:
        pass
    detector = _ChannelDetector()
    result = process(Recording(source, mix=False, max_seconds=max_seconds, observe=detector.observe))
    if detector.is_separate() and accept(result):
        return result
    return process(Recording(source, max_seconds=max_seconds))
