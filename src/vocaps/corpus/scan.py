"""Opening every clip once, so that a corpus's faults are named before any training starts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vocaps import audio
from vocaps.audio.spans import read_channel_spans
from vocaps.cache import cache_path, cached_array, digest, file_digest, save_array, source_digest
from vocaps.corpus.clip import Clip, Skipped, open_audio
from vocaps.corpus.fingerprint import contour, fingerprint
from vocaps.corpus.repeats import with_groups
from vocaps.errors import AudioError
from vocaps.parallel import ordered_map
from vocaps.progress import track

MAX_CLIP_SECONDS = 1_800
_MIN_CLIP_SECONDS = 0.1
_SOURCES = "audio", "corpus/fingerprint.py", "corpus/scan.py", "features/spectrum.py"


def scan(clips: Sequence[Clip]) -> list[Clip | Skipped]:
    """Fill in what each clip's audio tells, such as its duration and its duplicates, or say why it is unusable."""
    by_file = defaultdict(list)
    for clip in clips:
        by_file[clip.path, clip.channel is None].append(clip)  # The mix and the channels are decoded separately.
    scanned = track(ordered_map(_scan_file, by_file.values()), "Reading clips", len(by_file))
    found = [entry for entries in scanned for entry in entries]
    usable = with_groups([entry for entry in found if isinstance(entry, Clip)])
    return [*usable, *(entry for entry in found if isinstance(entry, Skipped))]


def _scan_file(clips: list[Clip]) -> list[Clip | Skipped]:
    try:
        content = file_digest(clips[0].path)
    except OSError as error:
        return [Skipped(clip.name, f"unreadable: {error.strerror}") for clip in clips]
    clips = [replace(clip, key=_compute_key(content, clip)) for clip in clips]
    measure_all = cache(lambda: _measure(clips))  # One pass over the file serves all its parts.

    def scanned(index: int, clip: Clip) -> Clip | Skipped:
        entry = cache_path("scans", digest(clip.key, source_digest(*_SOURCES)))
        if clip.is_excerpt and not clip.samples_path.exists():
            entry.unlink(missing_ok=True)
        length, sketch, shape, *warnings = cached_array(entry, lambda: measure_all()[index]).tolist()
        if length == "0" and clip.is_part:
            return Skipped(clip.name, "starts after the end of the recording (times are in seconds)")
        if not sketch:
            return Skipped(clip.name, f"silent, or shorter than {_MIN_CLIP_SECONDS} s")
        seconds = int(length) / audio.SAMPLE_RATE
        return replace(clip, duration=seconds, fingerprint=sketch, contour=bytes.fromhex(shape), warnings=(*warnings,))

    try:
        return [scanned(index, clip) for index, clip in enumerate(clips)]
    except AudioError as error:
        return [Skipped(clip.name, f"unreadable: {error}") for clip in clips]


def _compute_key(content_digest: str, clip: Clip) -> str:
    """Reports store this key, so that of a mixed clip must stay the same between releases."""
    if clip.channel is None:
        return digest(content_digest, clip.start, clip.end)
    return digest(content_digest, clip.start, clip.end, clip.channel)


def _measure(clips: list[Clip]) -> list[np.ndarray]:
    """For each clip of one file: its length, fingerprint and contour, then the file's warnings. Stores the parts."""
    recording = audio.Recording(open_audio(clips[0].path), mix=clips[0].channel is None)
    measures = [["0", "", ""] for _ in clips]
    spans = [(clip.start, clip.end) for clip in clips]
    for index, channels in read_channel_spans(recording, spans, MAX_CLIP_SECONDS):
        channel = clips[index].channel or 0
        # A file's channel count can change midway.
        samples = channels[channel] if channel < len(channels) else np.zeros_like(channels[0])
        if clips[index].is_excerpt:
            save_array(clips[index].samples_path, samples)
        audible = len(samples) >= _MIN_CLIP_SECONDS * audio.SAMPLE_RATE and np.ptp(samples) > 1e-6
        sketches = [fingerprint(samples), contour(samples).hex()] if audible else ["", ""]
        measures[index] = [str(max(len(samples), 1)), *sketches]
    return [np.array([*measure, *recording.warnings], np.str_) for measure in measures]
