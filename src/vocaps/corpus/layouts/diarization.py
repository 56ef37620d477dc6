"""Speaker labels from diarization, which identify a speaker only within one recording."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from vocaps.corpus.clip import Clip
from vocaps.corpus.labels import fold_text

# vocaps writes "1" and "2". Turns from other tools bring "SPEAKER_00" or "Speaker 1". "03" is a user's id.
_DIARIZATION_LABEL = re.compile(r"([1-9][0-9]?)(?:[.,]0+)?|(?:speaker|spk)[ _]?(?:[0-9]{1,2}|[a-z])")


def scope_speakers_to_recordings(clips: Sequence[Clip]) -> list[Clip]:
    """Prefix each diarization label with its recording's name, as in "call.wav#1". Other speaker ids are unchanged."""
    root = os.path.commonpath([os.path.realpath(clip.path.parent) for clip in clips]) if clips else ""
    scoped_clips = []
    for clip in clips:
        if match := _DIARIZATION_LABEL.fullmatch(fold_text(clip.speaker or "")):
            recording = (clip.path.parent.resolve() / clip.path.name).relative_to(root).as_posix()
            clip = replace(clip, speaker=f"{recording}#{match[1] or match[0]}", has_local_speaker=True)
        scoped_clips.append(clip)
    return scoped_clips
