"""Grouping speaker embeddings by voice, and counting the voices."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

_BLOCK, _KEPT_PER_BLOCK = 400, 40
_CANDIDATES, _MOST_CANDIDATES = 12, 40
# Cosine distances. One voice's clusters lie further apart the less speech they hold, the more their
# emotions differ, and the more the voice is raised in either.
_SAME_VOICE, _FOR_A_CHANGE, _FOR_EMOTION = 0.165, 0.09, 0.12
_CHANCE_SECONDS, _CHANCE_IN_EMOTION = 0.95, 2.0
_SHORT_SECONDS = 52.0
_MIN_SPEAKER_SECONDS = 3.0
_REPEATED = 0.99
MAX_WINDOW_SECONDS = 2.2


class Clusters(NamedTuple):
    """Sums over each cluster's windows of speech, each weighted by its seconds. Adding two rows merges them."""

    seconds: np.ndarray
    voices: np.ndarray
    """(clusters, width): of unit speaker embeddings."""
    emotions: np.ndarray
    """(clusters, labels): of probabilities."""
    emotional: np.ndarray
    """Of the probability of an emotion that raises the voice."""
    names: np.ndarray
    """(clusters, names): the seconds that a stream has already given to each speaker."""

    @property
    def centroids(self) -> np.ndarray:
        return unit(self.voices)

    def take(self, rows: slice | np.ndarray) -> Clusters:
        return Clusters(*(part[rows] for part in self))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-9)


def cosines(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    # A matrix product would wake BLAS threads, which then spin.
    return np.einsum("aw,bw->ab", these, those)


def joined(*parts: Clusters) -> Clusters:
    width = max(part.names.shape[1] for part in parts)
    widened = (part._replace(names=np.pad(part.names, ((0, 0), (0, width - part.names.shape[1])))) for part in parts)
    return Clusters(*map(np.concatenate, zip(*widened, strict=True)))


def condensed(clusters: Clusters, count: int) -> Clusters:
    """At most `count` clusters, by Ward's method. Going by blocks keeps the time linear."""
    while len(clusters.seconds) > _BLOCK:
        blocks = (clusters.take(slice(at, at + _BLOCK)) for at in range(0, len(clusters.seconds), _BLOCK))
        clusters = joined(*(condensed(block, _KEPT_PER_BLOCK) for block in blocks))
    return _agglomerate(clusters, _ward_costs, count)


def candidates(windows: Clusters, count: int | None) -> Clusters:
    """A few clusters for each speaker that there may be. It is the costly part of `find_speakers`."""
    return condensed(
        windows, max(_CANDIDATES, 2 * (count or 0), min(round(windows.seconds.sum() / 60), _MOST_CANDIDATES))
    )


def find_speakers(windows: Clusters, count: int | None, margin: float = 0.0) -> Clusters:
    """One cluster for each speaker: `count` of them, or as many as there seem to be, by at least `margin`."""
    clusters = candidates(windows, count)
    # The more speech there is, the more of it strays together by chance, as laughter or short replies do.
    scale = max(1, windows.seconds.sum() / _SHORT_SECONDS)
    clusters = _agglomerate(
        clusters, partial(_speaker_distances, scale), count or 1, np.inf if count else _SAME_VOICE + margin
    )
    if count:
        return clusters
    # A cough or a scrap of overlap is no speaker.
    return clusters.take(clusters.seconds >= min(_MIN_SPEAKER_SECONDS, clusters.seconds.max()))


def _ward_costs(clusters: Clusters, row: int) -> np.ndarray:
    seconds, means = clusters.seconds, clusters.voices / clusters.seconds[:, None]
    return seconds[row] * seconds / (seconds[row] + seconds) * np.square(means - means[row]).sum(axis=1)


def _speaker_distances(scale: float, clusters: Clusters, row: int) -> np.ndarray:
    """The cosine distance, less what chance and emotion would put between one voice's clusters."""
    centroids, seconds = clusters.centroids, clusters.seconds
    emotions, emotional = clusters.emotions / seconds[:, None], clusters.emotional / seconds
    evidence = np.maximum(seconds / scale, seconds.clip(max=_MIN_SPEAKER_SECONDS))
    # A sound that only repeats, such as a looped announcement, is evidence just once.
    repeated = np.linalg.norm(clusters.voices, axis=1) > _REPEATED * seconds
    chance = 1 / np.where(repeated, seconds.clip(max=MAX_WINDOW_SECONDS), evidence)
    raised = np.maximum(emotional, emotional[row])
    allowed = (
        (_CHANCE_SECONDS + _CHANCE_IN_EMOTION * raised) * (chance[row] + chance)
        + _FOR_A_CHANGE * np.abs(emotions - emotions[row]).sum(axis=1) / 2
        + _FOR_EMOTION * raised
    )
    return 1 - cosines(centroids, centroids[[row]])[:, 0] - allowed


def _agglomerate(
    clusters: Clusters, costs_from: Callable[[Clusters, int], np.ndarray], count: int, limit: float = np.inf
) -> Clusters:
    """Merge the cheapest pair until `count` clusters are left, or no pair costs under `limit`."""
    size = len(clusters.seconds)
    if size <= count:
        return clusters
    clusters, alive = Clusters(*(part.copy() for part in clusters)), np.ones(size, bool)
    costs = np.array([costs_from(clusters, row) for row in range(size)])
    np.fill_diagonal(costs, np.inf)
    for _ in range(size - count):
        kept, gone = divmod(int(costs.argmin()), size)
        if costs[kept, gone] >= limit:
            break
        for part in clusters:
            part[kept] += part[gone]
        alive[gone] = False
        costs[kept] = costs[:, kept] = np.where(alive, costs_from(clusters, kept), np.inf)
        costs[gone] = costs[:, gone] = costs[kept, kept] = np.inf
    return clusters.take(alive)
