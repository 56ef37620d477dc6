"""Phrases, the smallest pieces of speech that get an answer: running the network on them, and pooling them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vocaps.inference.classifier import Classifier, Outputs
from vocaps.inference.vad import STEP_SECONDS, Utterance

_CHUNK_STEPS = 5
CHUNK_SECONDS = _CHUNK_STEPS * STEP_SECONDS
"""How finely a change of speaker is placed."""

_MIN_PHRASE_STEPS = 25
_MIN_GAIN = 0.2
"""How much a split must lower the sum of squares of the steps' activations about their mean."""
_MAX_EVIDENCE_SECONDS = 2.5


@dataclass(slots=True)
class Phrase:
    """Speech by one speaker in one emotion."""

    start: float
    end: float
    window: tuple[float, float]
    """The start and end of the audio that the network was given, which `named`, `chunks` and `voice` span."""
    seconds: float
    """Its weight in a mean."""
    values: np.ndarray
    """See `Classifier`."""
    named: dict[str, np.ndarray]
    """The network's other outputs, as far as they were asked for."""
    chunks: np.ndarray | None = None
    """(chunks, values): how far each chunk's values lie from their mean, until the speakers are known."""
    voice: np.ndarray | None = None
    """(chunks, width): speaker embeddings, until the speakers are known."""
    channel: int | None = None
    speaker: str | None = None
    turn: int | None = None
    """The index of the given turn that it lies in."""

    @property
    def evidence(self) -> float:
        """Its weight in a timeline. The network grows no surer after a few seconds."""
        return min(self.end - self.start, _MAX_EVIDENCE_SECONDS)

    def part(self, first: int, stop: int) -> Phrase:
        """Some of its chunks. The audio is gone by now, so their values come from the network's view of each step."""
        assert self.voice is not None
        if stop - first == len(self.voice):
            return self
        start = max(self.start, self.window[0] + first * CHUNK_SECONDS) if first else self.start
        end = min(self.end, self.window[0] + stop * CHUNK_SECONDS) if stop < len(self.voice) else self.end
        values = self.values + (0 if self.chunks is None else self.chunks[first:stop].mean(axis=0))
        seconds = self.seconds * (stop - first) / len(self.voice)
        return replace(self, start=start, end=end, seconds=seconds, values=values, voice=self.voice[first:stop])


def infer_phrases(
    classifier: Classifier,
    utterance: Utterance,
    *,
    split: bool,
    keep: Sequence[str] = (),
    embed_voice: Callable[[np.ndarray], np.ndarray] | None = None,
) -> list[Phrase]:
    """The utterance as one phrase or, with `split`, cut at short pauses and where the emotion changes.

    `keep` names outputs.
    """
    parts = [(part, classifier.infer(part.samples)) for part in (utterance.between_pauses() if split else [utterance])]
    phrases = []
    for part, outputs in [half for whole in parts for half in _split(classifier, *whole)] if split else parts:
        window, named = (part.offset, part.offset + part.duration), {name: outputs.named[name] for name in keep}
        phrase = Phrase(part.start, part.end, window, part.duration, classifier.values(outputs), named)
        if embed_voice:
            phrase.voice = embed_voice(part.samples)
            if (steps := classifier.step_values(outputs)) is not None:
                phrase.chunks = chunk_means(steps - steps.mean(axis=0)).astype(np.float16)
        phrases.append(phrase)
    return phrases


def chunk_means(steps: np.ndarray) -> np.ndarray:
    """A last chunk that is cut short counts for less."""
    return np.add.reduceat(steps, np.arange(0, len(steps), _CHUNK_STEPS)) / _CHUNK_STEPS


def pool(classifier: Classifier, phrases: Sequence[Phrase]) -> np.ndarray | None:
    """The values whose probabilities and ratings are the phrases' means by duration."""
    if not phrases:
        return None
    values, count = np.array([phrase.values for phrase in phrases]), len(classifier.labels)
    values[:, :count] = np.exp(classifier.log_scores(values))
    mean = weighted_mean(phrases, values)
    mean[:count] = np.log(mean[:count].clip(min=1e-300))
    return mean


def weighted_mean(phrases: Sequence[Phrase], rows: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    seconds = np.array([phrase.seconds for phrase in phrases])
    return np.einsum("p,pv->v", seconds / seconds.sum(), rows)


def _split(classifier: Classifier, utterance: Utterance, outputs: Outputs) -> list[tuple[Utterance, Outputs]]:
    """The network's view of each step suggests a change; running it on the two sides apart confirms it."""
    steps = outputs.named.get("steps", np.empty(0))
    step, gain = likeliest_change(steps, _MIN_PHRASE_STEPS) if len(steps) >= 2 * _MIN_PHRASE_STEPS else (0, 0)
    if gain > _MIN_GAIN:
        before, after = utterance.split(step)
        first, second = classifier.infer(before.samples), classifier.infer(after.samples)
        if first.activations.argmax() != second.activations.argmax():
            return _split(classifier, before, first) + _split(classifier, after, second)
    return [(utterance, outputs)]


def likeliest_change(rows: np.ndarray, shortest: int) -> tuple[int, float]:
    """The cut that most lowers the sum of squares about the mean, with `shortest` rows each side, and its gain."""
    before = np.arange(shortest, len(rows) - shortest + 1)
    sums = (rows - rows.mean(axis=0)).cumsum(axis=0)[before - 1]
    gains = (sums**2).sum(axis=1) * len(rows) / (before * (len(rows) - before))
    return int(before[gains.argmax()]), float(gains.max())
