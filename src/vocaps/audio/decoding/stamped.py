"""Timing for containers whose packets carry timestamps."""

import re

import av
from av.container import InputContainer

from vocaps.audio.decoding.clock import MIN_GAP, Clock, Sign
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.decoding.parts import Part

# For any other format, FFmpeg makes up timestamps from a bit rate that may be wrong.
_FORMATS = {"amr", "asf", "avi", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "mxf", "nut", "ogg", "wtv"}
_WITHOUT_PAUSES = {"flac", "mpegts"}
_MPEG_PERIOD = 2**33 / 90_000
_TRANSPORT_SYNC = re.compile(rb"G(?:.{187}|.{191}|.{203})G", re.DOTALL)
_MAX_CODEC_DELAY = 0.3
_MAX_AMR_SILENCE_BYTES = 7
_MAX_OVERHEAD_BYTES = 400
_LARGE_BYTES = 4096


def has_timestamps(container: InputContainer) -> bool:
    return _format(container) in _FORMATS


class Stamped:
    """Gives the clock each frame's time, and the signs that tell damage from a pause."""

    def __init__(
        self, part: Part, container: InputContainer, track: av.AudioStream, clock: Clock, losses: Losses
    ) -> None:
        self._part, self._container, self._track, self._clock, self._losses = part, container, track, clock, losses
        self._format, self._tick = _format(container), float(track.time_base or 0)
        self._without_pauses = self._format in _WITHOUT_PAUSES
        self._sign: Sign | None = None
        self._started, self._next_time = False, 0.0
        self._last_packets: dict[int, av.Packet] = {}
        self._first_offset, self._offset = -1, -1
        self._carried = 0
        """The bytes of the packets that were read at `_offset`: those of an Ogg page share one."""
        self._largest_hole = 0

    def passed(self, packet: av.Packet) -> None:
        """Take note of any track's packet. Bytes that belong to none were skipped as damaged."""
        self._last_packets[packet.stream_index] = packet
        if (offset := packet.pos) is not None and offset > self._offset:
            if self._offset < 0:
                self._first_offset = offset
            elif (hole := offset - self._offset - self._carried) > _MAX_OVERHEAD_BYTES and self._format != "mov":
                self._largest_hole = max(self._largest_hole, hole)
                self._mark(Sign.DAMAGE)
            self._offset, self._carried = offset, 0
        self._carried += packet.size

    def failed(self, packet: av.Packet) -> None:
        # FFmpeg cannot decode the frames by which AMR marks silence.
        silence = packet.size <= _MAX_AMR_SILENCE_BYTES and "amr" in self._track.codec_context.name
        self._mark(Sign.UNDECODED if silence else Sign.UNDECODED | Sign.DAMAGE)

    def decoded(self, packet: av.Packet | None, frames: list[av.AudioFrame]) -> None:
        for frame in frames:
            time = None if (pts := frame.pts) is None else pts * self._tick
            if not self._started:
                self._start(time)
            elif self._without_pauses and time is not None and time - self._next_time > MIN_GAP:
                self._mark(Sign.DAMAGE)
            if self._without_pauses:
                self._next_time = (self._next_time if time is None else time) + frame.samples / frame.sample_rate
            self._clock.add(frame, time, self._sign)
            self._sign = None

    def finish(self) -> None:
        ends = {index: _end(packet) for index, packet in self._last_packets.items() if packet.pts is not None}
        end, sign = ends.get(self._track.index), self._sign or Sign(0)
        if not self._started:
            if Sign.DAMAGE in sign or end is None:
                return
            self._start(None)
        self._clock.finish(end if Sign.UNDECODED in sign else None, damaged=Sign.DAMAGE in sign)
        missing = 0 if end is None else self._declared_past(end, max(ends.values()))
        self._losses.ended(self._clock.position, missing, unread=self._has_unread_end())
        if len(ends) > 1 and self._part.is_followed:
            self._clock.finish(max(ends.values()))  # The next part starts when the picture has ended too.

    def _mark(self, sign: Sign) -> None:
        self._sign = sign | (self._sign or sign)

    def _start(self, first: float | None) -> None:
        """Time 0 is where the earliest track starts."""
        if (start := self._container.start_time) is not None:
            origin = start / av.time_base
        else:
            origin = 0 if self._sign or first is None else first
        own_start = origin if self._track.start_time is None else self._track.start_time * self._tick
        if self._opening_is_lost(origin):
            origin, self._sign = 0, Sign.DAMAGE
        elif first is not None and 0 < first - own_start < _MAX_CODEC_DELAY and self._sign is not Sign.UNDECODED:
            origin, self._sign = origin + first - own_start, None
        elif self._sign is Sign.DAMAGE:
            self._sign = None  # Before the track starts, skipped bytes were not its audio.
        if self._format == "mpegts" and self._lacks_sync(self._first_offset):
            self._losses.note("start", "the start of the file is damaged, and times count from what is left")
        self._started = True
        self._clock.restart(origin, _MPEG_PERIOD if self._format in ("mpeg", "mpegts") else 0)

    def _opening_is_lost(self, origin: float) -> bool:
        """Whether the first packet is late because the bytes before it, enough for that time, gave none."""
        expected_bytes = origin * (self._container.bit_rate or 0) / 8
        can_tell = self._format in ("flac", "matroska", "ogg") and origin > _MAX_CODEC_DELAY
        return can_tell and self._first_offset - _LARGE_BYTES > expected_bytes / 3 > 0

    def _declared_past(self, end: float, last_end: float) -> float:
        """The seconds that the header declares past the end of this track, or of the last one."""
        # Some headers hold a guess, which is believed only if bytes were skipped as well.
        skipped = self._format in ("asf", "avi", "flv") and max(self._largest_hole, self._tail_bytes()) > _LARGE_BYTES
        if not (self._part.has_duration or skipped):
            return 0
        if self._format in ("asf", "flv", "matroska"):
            return (self._container.duration or 0) / av.time_base - last_end
        return ((self._track.duration or 0) + min(self._track.start_time or 0, 0)) * self._tick - end

    def _has_unread_end(self) -> bool:
        """For the formats that declare no duration, and keep nothing after their last packet."""
        file = self._part.file
        if self._format == "ogg":
            is_last_page = int.from_bytes(file.at(self._offset + 5, 1)) & 4
            return self._tail_bytes() > _MAX_OVERHEAD_BYTES and not is_last_page
        if self._format == "mpegts":
            return self._lacks_sync(file.size) or self._tail_bytes() > max(4 * _LARGE_BYTES, file.size // 10)
        return False

    def _tail_bytes(self) -> int:
        return self._part.file.size - self._offset - self._carried

    def _lacks_sync(self, stop: int, span: int = 800) -> bool:
        """Whether the bytes before `stop` are not those of a transport stream."""
        return stop > span and not _TRANSPORT_SYNC.search(self._part.file.at(stop - span, span))


def _format(container: InputContainer) -> str:
    return container.format.name.split(",")[0]


def _end(packet: av.Packet) -> float:
    return ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base)
