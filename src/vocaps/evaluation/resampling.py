"""Replicates of a statistic: a jackknife over speakers, whose clips are correlated, and a bootstrap over clips."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from vocaps.corpus import Clip

_BOOTSTRAP_REPLICATES = 1000
_MAX_JACKKNIFE_GROUPS = 1000
_MIN_SPEAKERS_WITHOUT_WARNING = 10


class Estimates(NamedTuple):
    """One or more metrics with their replicates, which are shaped (replicates, metrics)."""

    values: np.ndarray
    jackknife: np.ndarray
    bootstrap: np.ndarray
    degrees_of_freedom: int


class Resampler:
    """A cluster is a speaker. A clip without one is its own cluster, and so is every clip if there is one speaker.

    Args:
        speakers: each observation's speaker.
        clip_ids: equal for observations of the same recording, such as augmented copies. By default all differ.
    """

    def __init__(self, speakers: Sequence[str | None], clip_ids: Sequence[Hashable] | None = None) -> None:
        distinct_speakers = set(speakers)
        self._speaker_count = len(distinct_speakers - {None})
        self._clips = _encode_ids(clip_ids or range(len(speakers)))
        if len(distinct_speakers) < 2:
            self.over = "clips"
            clusters = self._clips
        else:
            self.over = "speakers and clips" if None in distinct_speakers else "speakers"
            clusters = _encode_ids(speaker or clip for speaker, clip in zip(speakers, self._clips, strict=True))
        self.clip_count = int(self._clips.max()) + 1
        self.cluster_count = int(clusters.max()) + 1
        self._groups = np.random.default_rng(0).permutation(self.cluster_count)[clusters] % _MAX_JACKKNIFE_GROUPS

    @classmethod
    def from_clips(cls, clips: Sequence[Clip]) -> Self:
        clip_ids = [clip.take or clip.origin or clip.key or index for index, clip in enumerate(clips)]
        return cls([clip.speaker_id for clip in clips], clip_ids)

    @property
    def warning(self) -> str | None:
        """What limits the intervals, if there are few speakers."""
        if self.over == "clips":
            cause = (
                "The test clips have only 1 speaker" if self._speaker_count else "The test clips have no speaker ids"
            )
            return f"{cause}, so the intervals are over clips and do not cover the variation between speakers."
        if self._speaker_count < _MIN_SPEAKERS_WITHOUT_WARNING:
            noun = "speakers" if self._speaker_count > 1 else "speaker"
            return (
                f"The test clips have only {self._speaker_count} {noun}, too few to estimate the variation between "
                f"speakers, so the intervals are wide and approximate. Test on {_MIN_SPEAKERS_WITHOUT_WARNING} or more."
            )
        return None

    def count_effective_clips(self, weights: np.ndarray) -> float:
        """The effective sample size of a mean with these observation `weights`, if clips were independent."""
        return _compute_effective_size(np.bincount(self._clips, weights))

    def estimate(self, statistic: Callable[[np.ndarray], ArrayLike]) -> Estimates:
        """Evaluate `statistic`, a function of the observations' weights. Every call uses the same replicates."""
        values = np.asarray(statistic(np.ones(len(self._clips))))
        group_sizes = np.bincount(self._groups)
        if len(group_sizes) > 1:
            jackknife = np.array(
                [statistic((self._groups != group).astype(float)) for group in range(len(group_sizes))]
            )
        else:
            jackknife = values[None]
        random = np.random.default_rng(0)
        draws = (random.integers(self.clip_count, size=self.clip_count) for _ in range(_BOOTSTRAP_REPLICATES))
        bootstrap = np.array([statistic(np.bincount(draw, minlength=self.clip_count)[self._clips]) for draw in draws])
        # Speakers of unequal size count as fewer.
        degrees_of_freedom = max(1, round(_compute_effective_size(group_sizes)) - 1)
        return Estimates(values, jackknife, bootstrap, degrees_of_freedom)


def _encode_ids(ids: Iterable[Hashable]) -> np.ndarray:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in ids])


def _compute_effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum())
