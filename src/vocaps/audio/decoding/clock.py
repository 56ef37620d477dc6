"""Placing decoded frames at the times that their container gives."""

from collections import deque
from enum import Flag, auto
from typing import NamedTuple

import av

from vocaps.audio.convert import Chunk
from vocaps.audio.decoding.frames import FrameBuffer
from vocaps.audio.decoding.losses import Losses

# Timestamps jitter, so samples are counted instead until the two differ by this much for a whole lookahead.
MIN_GAP, _MIN_GAP_AFTER_FAILURE = 0.05, 0.005
TOLERANCE = 0.1
"""The seconds by which samples may run ahead of their timestamps, or behind them with no lookahead to check."""
_LOOKAHEAD_SECONDS, _LOOKAHEAD_FRAMES = 1.0, 64
_BACKWARD_JUMP_SECONDS = 0.5
_FRAMES_PER_DROP = 100


class Sign(Flag):
    """What was met since the last frame."""

    UNDECODED = auto()
    """A packet gave no samples, so even a short gap is real."""
    DAMAGE = auto()
    """A gap here is lost audio, and not a pause in the recording."""


class _Held(NamedTuple):
    frame: av.AudioFrame
    time: float | None
    sign: Sign | None
    before: float
    """The seconds of all frames that were held before it."""


class Clock:
    """Takes frames with their times, and leaves chunks in `ready`. Time never runs backwards."""

    def __init__(self, losses: Losses) -> None:
        self.ready: list[Chunk] = []
        self.position = 0.0
        """Where the next sample goes, in seconds."""
        self._losses, self._buffer = losses, FrameBuffer()
        self._shift, self._period = 0.0, 0.0
        self._held: deque[_Held] = deque()
        self._held_seconds = 0.0
        self._damaged_at, self._corrected_at = -float("inf"), 0.0

    def restart(self, origin: float, period: float = 0.0) -> None:
        """The time `origin` stands for the present position. Times wrap around after `period` seconds, if given."""
        self._shift, self._period = self.position - origin, period

    def add(self, frame: av.AudioFrame, time: float | None = None, sign: Sign | None = None) -> None:
        on_time = time is None or -TOLERANCE < time + self._shift - self.position < MIN_GAP
        if on_time and sign is None and not self._held:
            self._play(frame)
            return
        self._held.append(_Held(frame, time, sign, self._held_seconds))
        self._held_seconds += frame.samples / frame.sample_rate
        self._release(final=False)

    def skip(self, seconds: float, *, damaged: bool) -> None:
        """Leave a gap."""
        if damaged:
            self._losses.damaged(self.position, self.position + seconds)
        self.position += seconds
        self.ready += self._buffer.move_to(self.position)

    def finish(self, end: float | None = None, *, damaged: bool = False) -> None:
        """Release all that is held, and leave a gap up to the time `end`."""
        self._release(final=True)
        if end is not None and (missing := self._drift(end)) > TOLERANCE:
            self.skip(missing, damaged=damaged)
        self.ready += self._buffer.flush()

    def take(self) -> list[Chunk]:
        ready, self.ready = self.ready, []
        return ready

    def close(self) -> list[Chunk]:
        """The last chunks. An empty one marks the end, which may follow a gap."""
        self.finish()
        return [*self.take(), self._buffer.empty()] if self.position else []

    def _play(self, frame: av.AudioFrame) -> None:
        self.position += frame.samples / frame.sample_rate
        if chunks := self._buffer.add(frame):
            self.ready += chunks

    def _drift(self, time: float) -> float:
        drift = time + self._shift - self.position
        return (drift + self._period / 2) % self._period - self._period / 2 if self._period else drift

    def _release(self, final: bool) -> None:
        while self._held:
            frame, time, sign, before = self._held[0]
            if sign and Sign.DAMAGE in sign:
                self._damaged_at = self.position
            tolerance = _MIN_GAP_AFTER_FAILURE if sign and Sign.UNDECODED in sign else MIN_GAP
            keep = True
            if time is not None and not -TOLERANCE <= self._drift(time) <= tolerance:
                full = self._held_seconds - before >= _LOOKAHEAD_SECONDS or len(self._held) >= _LOOKAHEAD_FRAMES
                if not (full or final):
                    return
                if not full and sign is None:
                    tolerance = TOLERANCE
                drifts = [self._drift(one.time - one.before + before) for one in self._held if one.time is not None]
                keep = self._correct(drifts, tolerance, frame.samples / frame.sample_rate)
            self._held.popleft()
            if keep:
                self._play(frame)

    def _correct(self, drifts: list[float], tolerance: float, frame_seconds: float) -> bool:
        """Act on a drift that all the held frames share. Returns whether to keep the first of them."""
        if min(drifts) > tolerance:
            self.skip(min(drifts), damaged=self.position - self._damaged_at < _LOOKAHEAD_SECONDS)
        elif max(drifts) < -_BACKWARD_JUMP_SECONDS:
            self._losses.note(
                "jump", f"the timestamps jump back at {self.position:.1f} s, and later times count on from there"
            )
            self._shift, self._corrected_at = self._shift - max(drifts), self.position
        elif max(drifts) < -TOLERANCE and self.position - self._corrected_at > _FRAMES_PER_DROP * frame_seconds:
            # The sound card ran faster than the clock that stamped its frames.
            self._corrected_at = self.position
            return False
        return True
