"""Opening a file with PyAV, and choosing its audio track."""

import av
from av.container import InputContainer
from av.stream import Disposition

from vocaps.audio.convert import check_limits
from vocaps.audio.decoding.losses import Losses
from vocaps.audio.decoding.window import Window
from vocaps.errors import AudioError

# With no protocol allowed, a playlist or concat list cannot make FFmpeg open another file or address.
_OPTIONS = {"protocol_whitelist": "none"}


def open_container(file: Window, options: dict[str, str] | None = None) -> InputContainer:
    container: InputContainer = av.open(file, "r", container_options=_OPTIONS | (options or {}))
    return container


def choose_track(container: InputContainer, track: int | None, losses: Losses) -> av.AudioStream:
    """The track asked for or, as in a player, the default one. The others are noted."""
    tracks = container.streams.audio
    if not tracks:
        raise AudioError("the file has no audio track")
    if track is None:
        track = max(range(len(tracks)), key=lambda index: _preference(tracks[index]))
    if track >= len(tracks):
        raise AudioError(f"there is no audio track {track}: the file has {len(tracks)}, and they count from 0")
    if len(tracks) > 1:
        others = [str(index) for index in range(len(tracks)) if index != track]
        listed = " or ".join(others) if len(others) < 4 else f"0 to {len(tracks) - 1}"
        losses.note("tracks", f"only audio track {track} of {len(tracks)} was read: for another, give --track {listed}")
    decoder = tracks[track].codec_context
    if decoder is None:
        raise AudioError("the audio track is in a codec that cannot be decoded")
    if decoder.sample_rate:
        check_limits(decoder.sample_rate, decoder.channels)
    decoder.thread_count = 1
    return tracks[track]


def _preference(track: av.AudioStream) -> tuple[bool, bool]:
    return track.codec_context is not None, Disposition.default in track.disposition
