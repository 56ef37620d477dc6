"""Who spoke when: speaker embeddings, clustering, and cutting phrases where the speaker changes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import onnxruntime as ort

from vocaps.inference.classifier import Classifier
from vocaps.inference.clustering import (
    MAX_WINDOW_SECONDS,
    Clusters,
    candidates,
    condensed,
    cosines,
    find_speakers,
    joined,
    unit,
)
from vocaps.inference.phrases import CHUNK_SECONDS, Phrase, chunk_means, likeliest_change
from vocaps.inference.runtime import WEIGHTS, open_session
from vocaps.inference.vad import STEP

_MIN_WINDOW_CHUNKS, _MAX_WINDOW_CHUNKS = 5, round(MAX_WINDOW_SECONDS / CHUNK_SECONDS)
# What a change of speaker costs within speech and across a pause, in cosine times chunks.
_CHANGE_COST, _CHANGE_COST_AT_PAUSE = 0.4, 0.05
_REMEMBERED_CLUSTERS = 48
_NEW_NAME_MARGIN = 0.12
_SUBDUED = ("neutral", "calm", "boredom", "sadness")


@cache
def _network() -> ort.InferenceSession:
    return open_session((WEIGHTS / "speakers.onnx").read_bytes())


def embed_voice(samples: np.ndarray) -> np.ndarray:
    """(chunks, width). The mean of any rows is a speaker embedding of that stretch."""
    samples = np.pad(samples, (0, max(-len(samples) % STEP, 4 * STEP - len(samples))))
    (steps,) = _network().run(None, {"samples": samples[None]})
    chunks = chunk_means(steps[0])
    return (chunks / np.linalg.norm(chunks, axis=1).mean().clip(min=1e-9)).astype(np.float16)


def diarise(classifier: Classifier, phrases: Sequence[Phrase], count: int | None) -> list[Phrase]:
    """The phrases with speakers "1", "2" and so on, in order of first speaking."""
    centroids = find_speakers(_windows(classifier, phrases), count).centroids
    names: dict[int, str] = {}
    return [
        replace(part, speaker=names.setdefault(index, str(len(names) + 1)), chunks=None, voice=None)
        for part, index in _assign(phrases, centroids)
    ]


class SpeakerTracker:
    """`diarise` for a stream: it clusters what it has heard so far, and a speaker keeps their name."""

    def __init__(self, classifier: Classifier, count: int | None) -> None:
        self._classifier, self._most = classifier, count
        self._history: Clusters | None = None

    def name(self, phrases: Sequence[Phrase]) -> list[Phrase]:
        earlier = [self._history] if self._history else []
        windows = joined(*earlier, _windows(self._classifier, phrases))
        known = candidates(windows, max(self._most or 0, self.names_given))
        speakers = find_speakers(known, None)
        if len(speakers.seconds) > self.names_given > 1:
            # A name cannot be taken back, so a third one needs more evidence than it would in a file.
            sure = len(find_speakers(known, None, _NEW_NAME_MARGIN).seconds)
            speakers = find_speakers(known, max(self.names_given, sure))
        if self._most and len(speakers.seconds) > self._most:
            speakers = find_speakers(known, self._most)
        names, named = self._names(speakers), []
        for part, index in _assign(phrases, speakers.centroids):
            name = names.setdefault(index, self._new_name(names))
            own = _windows(self._classifier, [part])
            earlier.append(own._replace(names=own.seconds[:, None] * np.eye(name + 1)[name]))
            named.append(replace(part, speaker=str(name + 1), chunks=None, voice=None))
        self._history = condensed(joined(*earlier), _REMEMBERED_CLUSTERS)
        return named

    @property
    def names_given(self) -> int:
        return self._history.names.shape[1] if self._history else 0

    def nearest(self, phrase: Phrase) -> str:
        """The likeliest of the speakers so far, for speech that is still under way."""
        assert self._history
        assert phrase.voice is not None
        voices = np.einsum("cn,cw->nw", self._history.names / self._history.seconds[:, None], self._history.voices)
        return str(cosines(unit(voices), phrase.voice[-_MAX_WINDOW_CHUNKS:]).sum(axis=1).argmax() + 1)

    def _names(self, speakers: Clusters) -> dict[int, int]:
        """Each name goes to the cluster that holds most of its speech, the surest match first."""
        names: dict[int, int] = {}
        for flat in np.argsort(-speakers.names, axis=None).tolist():
            index, name = divmod(flat, speakers.names.shape[1])
            if speakers.names[index, name] and index not in names and name not in names.values():
                names[index] = name
        return names

    def _new_name(self, names: dict[int, int]) -> int:
        """One that was never given or, if the count allows no more, one that no cluster has."""
        unused = max(self.names_given, max(names.values(), default=-1) + 1)
        if self._most and unused >= self._most:
            return min(set(range(self._most)) - set(names.values()), default=0)
        return unused


def _windows(classifier: Classifier, phrases: Sequence[Phrase]) -> Clusters:
    """Each phrase in windows of one or two seconds, each a cluster of its own."""
    sizes: list[int] = []
    voices: list[np.ndarray] = []
    emotions = []
    for phrase in phrases:
        assert phrase.voice is not None
        windows = _divided(phrase.voice)
        sizes += map(len, windows)
        voices += (window.mean(axis=0, dtype=np.float32) for window in windows)
        emotions += [np.exp(classifier.log_scores(phrase.values))] * len(windows)
    seconds, scores = np.array(sizes, np.float32) * CHUNK_SECONDS, np.array(emotions, np.float32)
    subdued = [label in _SUBDUED for label in classifier.labels]
    calm = scores[:, subdued].sum(axis=1) if any(subdued) else 0.7
    sums = seconds[:, None] * unit(np.array(voices)), seconds[:, None] * scores, seconds * (1 - calm)
    return Clusters(seconds, *sums, np.zeros((len(sizes), 0)))


def _divided(voice: np.ndarray) -> list[np.ndarray]:
    """Cut where the voice changes most, so that a window seldom holds two people."""
    if len(voice) <= _MAX_WINDOW_CHUNKS:
        return [voice]
    at, _ = likeliest_change(voice.astype(np.float32), _MIN_WINDOW_CHUNKS)
    return _divided(voice[:at]) + _divided(voice[at:])


def _assign(phrases: Sequence[Phrase], centroids: np.ndarray) -> Iterator[tuple[Phrase, int]]:
    """Each phrase, or its parts, with the index of its speaker."""
    if len(centroids) == 1:
        yield from ((phrase, 0) for phrase in phrases)
        return
    scores, costs = [], []
    for before, phrase in pairwise([None, *phrases]):
        assert phrase is not None
        assert phrase.voice is not None
        scores.append(cosines(phrase.voice.astype(np.float32), centroids))
        at_pause, within = _CHANGE_COST_AT_PAUSE, _CHANGE_COST
        if phrase.turn is not None:  # A given turn is one speaker's.
            at_pause, within = np.inf if before and before.turn == phrase.turn else 0, np.inf
        costs += [at_pause, *[within] * (len(phrase.voice) - 1)]
    path = _viterbi(np.concatenate(scores, dtype=float), costs)
    for phrase, own in zip(phrases, np.split(path, np.cumsum(list(map(len, scores)))[:-1]), strict=True):
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(own)) + 1).tolist(), len(own)]):
            if (part := phrase.part(first, stop)).end > part.start:
                yield part, int(own[first])


def _viterbi(totals: np.ndarray, costs: Sequence[float]) -> np.ndarray:
    """The best state at each row of scores, which are summed in place. A change into a row has that row's cost."""
    for (before, row), cost in zip(pairwise(totals), costs[1:], strict=True):
        row += np.maximum(before, before.max() - cost)
    path = np.full(len(totals), totals[-1].argmax())
    for at in range(len(totals) - 1, 0, -1):
        before, now = totals[at - 1], path[at]
        path[at - 1] = now if before[now] >= before.max() - costs[at] else before.argmax()
    return path
