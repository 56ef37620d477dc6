"""Decoding a media file as a player would: every part, past damage, and up to a cut-off end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import av
from av.container import InputContainer

from vocaps.audio.convert import Chunk
from vocaps.audio.decoding import headerless
from vocaps.audio.decoding.clock import Clock
from vocaps.audio.decoding.container import choose_track, open_container
from vocaps.audio.decoding.counted import Counted
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.decoding.parts import Part, find_parts
from vocaps.audio.decoding.stamped import Stamped, has_timestamps
from vocaps.audio.decoding.window import Window
from vocaps.errors import AudioError

_KNOWN_MISTAKES = {
    (b"version https://git-lfs",): "a Git LFS pointer, not audio: run `git lfs pull`",
    (b"<!doctype", b"<html", b"<?xml", b"{"): "a web page or other text, not audio: a failed download?",
    (b"#extm3u", b"ffconcat", b"[playlist]"): "a playlist, not audio: name the recordings themselves",
}
# Opening a part takes time that a limit on duration does not bound.
_MAX_EMPTY_PARTS, _MAX_PARTS_PER_SECOND = 100, 60


def decode(file: IO[bytes], track: int | None, losses: Losses) -> Iterator[Chunk]:
    """The file's samples. Their rate and channels may change midway."""
    file.seek(0, os.SEEK_END)
    whole, clock = Window(file, 0, file.tell()), Clock(losses)
    first_failure: AudioError | None = None
    for count, part in enumerate(find_parts(whole)):
        if count > _MAX_EMPTY_PARTS + _MAX_PARTS_PER_SECOND * clock.position:
            raise AudioError(f"the file is made of over {count} joined parts that hold next to no audio")
        try:
            yield from _decode_part(part, track, clock, losses)
        except (av.FFmpegError, AudioError) as error:
            failure = error if isinstance(error, AudioError) else AudioError(_diagnose(part.file, error))
            if part.file.size == whole.size:
                raise failure from None
            first_failure = first_failure or failure
            losses.note("part", f"a part that is joined on at {clock.position:.1f} s was left out: {failure}")
    if first_failure and not clock.position:
        raise first_failure
    yield from clock.close()


def _decode_part(part: Part, track: int | None, clock: Clock, losses: Losses) -> Iterator[Chunk]:
    with open_container(part.file, part.options) as container:
        stream = choose_track(container, track, losses)
        timing = (Stamped if has_timestamps(container) else Counted)(part, container, stream, clock, losses)
        decoder, index, began = stream.codec_context, stream.index, clock.position
        block = part.block_bytes if decoder.name.startswith(("pcm", "adpcm", "gsm")) else 0
        failure, stopped = None, False
        try:
            for packet in _packets(container, part.file):
                timing.passed(packet)
                if packet.stream_index != index:
                    continue
                try:
                    frames = decoder.decode(_whole_blocks(packet, block) if block else packet)
                except av.FFmpegError as error:
                    failure = error
                    timing.failed(packet)
                    continue
                timing.decoded(packet, frames)
                if clock.ready:
                    yield from clock.take()
        except av.FFmpegError as error:
            failure, stopped = error, part.file.tell() < part.file.size
        with suppress(av.FFmpegError):
            timing.decoded(None, decoder.decode(None))
        timing.finish()
        if failure and clock.position == began:
            raise failure
        losses.ended(clock.position, 0, unread=stopped)


def _packets(container: InputContainer, file: Window) -> Iterator[av.Packet]:
    """Every track's packets. After an error, reading goes on for as long as it gets further."""
    furthest = -1
    while True:
        try:
            for packet in container.demux():
                if packet.size:  # An empty one would tell the decoder that the audio has ended.
                    yield packet
        except av.FFmpegError:
            if file.tell() <= furthest:
                raise
            furthest = file.tell()
            continue
        except IndexError:
            pass  # At the end, PyAV looks up any track that began after the file was opened.
        return


def _whole_blocks(packet: av.Packet, block: int) -> av.Packet:
    """A decoder may refuse the whole of a packet that ends in the middle of a block."""
    rest = packet.size % block
    return av.Packet(bytes(packet)[:-rest]) if 0 < rest < packet.size else packet


def _diagnose(file: Window, error: av.FFmpegError) -> str:
    head = file.at(0, 64)
    for starts, cause in _KNOWN_MISTAKES.items():
        if head.lstrip().lower().startswith(starts):
            return f"the file is {cause}"
    if head[4:8] == b"ftyp":
        return "the MP4/M4A file is cut off or damaged: its index (moov atom) or its audio cannot be read"
    hint = "" if headerless.has_signature(head) else f"; {headerless.HINT}"
    return f"the file is damaged or not in a known audio format ({error.strerror}){hint}"
