"""Clips as training examples: the same utterances that `predict` would find, cached on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from vocaps.cache import cache_path, digest, save_array, source_digest
from vocaps.corpus import Clip
from vocaps.features import FeatureSettings
from vocaps.features.image import model_input
from vocaps.inference.vad import MAX_UTTERANCE_SAMPLES, STEP, VoiceActivityDetector, vad_options_for
from vocaps.parallel import ordered_map
from vocaps.progress import track

_SOURCES = "audio", "features", "inference/vad.py", "weights/speech.onnx", "training/examples.py"
_MIN_SHARE_OF_LONGEST = 0.35
_MEMORY_BYTES = 1_000_000_000


@dataclass(frozen=True, slots=True)
class Example:
    clip: Clip
    path: Path
    """The utterance's samples, or its image."""
    steps: int
    """Its length in units of 40 ms."""
    key: str
    """Names the utterance alone. Seeds come from it, so that they do not change with the cache's paths."""


class ArrayCache:
    """Reads cached arrays, keeping the first gigabyte in memory so that a larger corpus streams from disk."""

    def __init__(self) -> None:
        self._kept: dict[Path, np.ndarray] = {}
        self._bytes = 0

    def __getitem__(self, path: Path) -> np.ndarray:
        if (array := self._kept.get(path)) is None:
            array = np.load(path)
            if self._bytes + array.nbytes <= _MEMORY_BYTES:
                self._kept[path] = array
                self._bytes += array.nbytes
        return array


def speech_of(samples: np.ndarray, for_images: bool = False) -> list[np.ndarray]:
    """A labelled clip's utterances, without stray scraps. Its label is trusted even if no speech is found."""
    found = [utterance.samples for utterance in VoiceActivityDetector(vad_options_for(for_images)).finish(samples)]
    if not found:
        return [np.pad(samples, (0, 4 * STEP - len(samples) % STEP))[:MAX_UTTERANCE_SAMPLES]]
    longest = max(map(len, found))
    return [utterance for utterance in found if len(utterance) >= _MIN_SHARE_OF_LONGEST * longest]


def prepare(clips: Sequence[Clip], features: FeatureSettings | None) -> list[Example]:
    """Cut each clip into utterances and extract their `features`, if any, on all cores."""
    settings = digest(source_digest(*_SOURCES), features)
    indexes = {clip: cache_path("examples", digest(clip.key, settings)) for clip in clips}
    missing = [(clip, index) for clip, index in indexes.items() if not index.exists()]
    stored = ordered_map(partial(_store, features), missing, processes=features is not None)
    for _ in track(stored, "Extracting features" if features else "Finding speech", len(missing)):
        pass
    return [
        Example(clip, _member(index, number), steps, digest(clip.key, number))
        for clip, index in indexes.items()
        for number, steps in enumerate(np.load(index).tolist())
    ]


def _member(index: Path, number: int) -> Path:
    return index.with_stem(f"{index.stem}-{number}")


def _store(features: FeatureSettings | None, job: tuple[Clip, Path]) -> None:
    clip, index = job
    utterances = speech_of(clip.read(), for_images=features is not None)
    for number, samples in enumerate(utterances):
        save_array(_member(index, number), model_input(samples, features) if features else samples)
    # Written last: its presence says that the utterances are all there.
    save_array(index, np.array([len(samples) // STEP for samples in utterances]))
