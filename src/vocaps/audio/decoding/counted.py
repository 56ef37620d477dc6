"""Timing for formats without timestamps, such as WAV and MP3."""

import av
from av.container import InputContainer

from vocaps.audio.decoding.clock import TOLERANCE, Clock
from vocaps.audio.decoding.container import open_container
from vocaps.audio.decoding.headers import TAGS
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.decoding.parts import Part

_BARE_FRAMES = {"aac", "ac3", "eac3", "mp3"}
_MAX_FRAME_BYTES = 8191
_MAX_PADDING_BYTES, _MAX_PADDING_SECONDS = 512, 0.25
_MAX_FIRST_FRAME_OFFSET = 4096
_MIN_MP3_BYTES_PER_SECOND = 900


class Counted:
    """Counts samples, and takes the time that damage cost from the bytes that it covers."""

    def __init__(
        self, part: Part, container: InputContainer, track: av.AudioStream, clock: Clock, losses: Losses
    ) -> None:
        self._part, self._track, self._clock, self._losses = part, track, clock, losses
        self._bare = container.format.name in _BARE_FRAMES
        self._began, self._lost_seconds = clock.position, 0.0
        self._good_bytes, self._lost_bytes = 0, 0
        self._offset: int | None = None
        """Where the last good frame ended, in a file of bare frames."""
        self._declared_rate: float | None = None

    def passed(self, packet: av.Packet) -> None:
        """Other tracks say nothing about this one's time."""

    def failed(self, packet: av.Packet) -> None:
        if not self._bare:
            self._lost_bytes += packet.size

    def decoded(self, packet: av.Packet | None, frames: list[av.AudioFrame]) -> None:
        if packet is not None:
            size = packet.size
            if self._bare and (offset := packet.pos) is not None:
                if size > _MAX_FRAME_BYTES:  # A frame, after bytes that the decoder skipped.
                    offset, size = offset + size, 0
                if offset != self._offset:
                    self._lost_bytes += self._hole_before(offset)
                self._offset = offset + size
            if self._lost_bytes:
                self._skip_lost()
            self._good_bytes += size
        for frame in frames:
            self._clock.add(frame)

    def finish(self) -> None:
        self._clock.finish()
        seconds = self._clock.position - self._began
        declared = self._declared_seconds() or seconds * (self._part.declared_share or 1)
        tail = self._hole_before(self._part.file.size) if self._bare else self._lost_bytes
        unread = tail > _MAX_PADDING_BYTES and tail * self._mean_rate() > _MAX_PADDING_SECONDS
        self._losses.ended(self._clock.position, declared - seconds, unread=unread and not self._part.declared_frames)
        if self._part.declared_share and seconds - declared > TOLERANCE:
            self._losses.note("header", f"the header declares only {declared:.1f} s, but all {seconds:.1f} s were read")

    def _hole_before(self, stop: int) -> int:
        """The bytes since the last good frame, unless they are a tag."""
        if self._offset is None:
            size = stop - self._part.audio_start
            return size if self._part.declared_frames and size > _MAX_FIRST_FRAME_OFFSET else 0
        file = self._part.file
        is_tag = file.at(self._offset, 16).startswith(TAGS) or b"APETAGEX" in file.at(stop - 160, 168)
        return 0 if is_tag else max(stop - self._offset, 0)

    def _skip_lost(self) -> None:
        if self._declared_rate is None:
            self._declared_rate = self._rate_from_frame_count()
        seconds, self._lost_bytes = self._lost_bytes * (self._declared_rate or self._mean_rate()), 0
        if seconds > TOLERANCE and not self._declared_rate:
            self._losses.note("estimate", f"times after {self._clock.position:.1f} s are estimated from the bit rate")
        self._lost_seconds += seconds
        self._clock.skip(seconds, damaged=self._good_bytes > 0 or seconds > TOLERANCE)

    def _mean_rate(self) -> float:
        """Seconds per byte so far."""
        if self._good_bytes:
            return (self._clock.position - self._began - self._lost_seconds) / self._good_bytes
        return 8 / (self._track.codec_context.bit_rate or float("inf"))

    def _declared_seconds(self) -> float:
        decoder = self._track.codec_context
        return (self._part.declared_frames or 0) * decoder.frame_size / (decoder.sample_rate or 1)

    def _rate_from_frame_count(self) -> float:
        """Seconds per lost byte, from the frames that an MP3's header counts and a pass does not find, or 0."""
        if not self._part.declared_frames:
            return 0
        frames, good_bytes = 0, 0
        with open_container(self._part.file.part(0)) as container:
            for packet in container.demux(container.streams.audio[0]):
                if 0 < packet.size <= _MAX_FRAME_BYTES and memoryview(packet)[0] == 0xFF:
                    frames, good_bytes = frames + 1, good_bytes + packet.size
        missing = self._declared_seconds() * (1 - frames / self._part.declared_frames)
        rate = missing / max(self._part.file.size - self._part.audio_start - good_bytes, 1)
        return rate if 0 < rate < 1 / _MIN_MP3_BYTES_PER_SECOND else 0  # Otherwise it is cut off as well.
