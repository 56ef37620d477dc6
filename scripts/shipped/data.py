"""What the shipped weights learn from. docs/model-card.md describes the folders."""

import subprocess
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vocaps import audio
from vocaps.cache import cache_path
from vocaps.corpus import Clip, load_corpus
from vocaps.corpus.scan import scan
from vocaps.files import atomic_write
from vocaps.training.examples import prepare

ACTED = ("emodb", "crema-d", "ysed", "banglaser", "javanese", "indowave")
PLAIN = ("librispeech", "voices-train", "words")
"""Ordinary reading, which is taken to be neutral."""

_RELEASE = "e7c6ddd742b3c65c829a37d4a4b87ca333cad3c7"


@dataclass(frozen=True, eq=False)
class Speech:
    """One utterance of a clip, in memory."""

    clip: Clip
    samples: np.ndarray


def released(name: str) -> Path:
    """A weights file of release 0.1.0, from the repository's history."""
    if not (path := cache_path("released", _RELEASE, f".{name}")).exists():
        command = ["git", "show", f"{_RELEASE}:src/vocaps/weights/{name}"]
        with atomic_write(path) as file:
            file.write(subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True).stdout)
    return path


def training_clips(corpora: Path) -> list[Clip]:
    files = map(Path, audio.find_media([corpora / "plain-train"]))
    readers = scan([Clip(file, "neutral", "librispeech", file.stem.split("-")[0]) for file in files])
    others = load_corpus([corpora / name for name in (*ACTED, "voices-train", "words")]).clips
    return others + [clip for clip in readers if isinstance(clip, Clip)]


def split(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip]]:
    """Every tenth speaker of each corpus is kept aside, the same ones for all three networks."""
    aside = set()
    for corpus in {clip.corpus for clip in clips}:
        speakers = {clip.speaker_id for clip in clips if clip.corpus == corpus}
        aside.update(sorted(speakers, key=lambda speaker: (zlib.crc32(speaker.encode()), speaker))[::10])
    return [one for one in clips if one.speaker_id not in aside], [one for one in clips if one.speaker_id in aside]


def utterances(clips: Sequence[Clip]) -> list[Speech]:
    return [Speech(example.clip, np.load(example.path)) for example in prepare(clips, None)]


def nonspeech(corpora: Path, *, kept_aside: bool) -> list[Path]:
    """Everyday sounds and music, divided by source recording, since several clips are cut from each."""

    def is_aside(file: Path) -> bool:
        kind, _, name = file.stem.partition("_")
        if kind.startswith("music"):
            return kind == "music-vibeace"
        return zlib.crc32(name.split("-")[1].encode()) % 5 == 0

    return [file for file in map(Path, audio.find_media([corpora / "nonspeech"])) if is_aside(file) == kept_aside]


def ambience(corpora: Path, *, kept_aside: bool) -> list[Path]:
    files = map(Path, audio.find_media([corpora / "ambience"]))
    return [file for file in files if (file.stem in ("train", "storm")) == kept_aside]


def rooms(corpora: Path) -> list[np.ndarray]:
    """Measured impulse responses, each from its direct sound on."""
    responses = map(audio.read, audio.find_media([corpora / "rooms"]))
    return [response[max(0, np.abs(response).argmax() - 8) :] for response in responses]
