"""Each speaker's usual voice: the offset that a person and their microphone add to every answer, and removing it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from vocaps.inference.classifier import Classifier
from vocaps.inference.phrases import Phrase, weighted_mean
from vocaps.inference.vad import Utterance
from vocaps.progress import log
from vocaps.results import Segment

Voice = tuple[int | None, str | None]
"""A channel and a speaker."""
References = Mapping[Voice, np.ndarray]
"""The offsets that neutral references give. None stands for any channel or speaker."""

_LONE_CLIP_SECONDS = 8.0
_HALF_TRUSTED_SECONDS = 2.0  # A short reference says as much about its sentence as about its speaker.
_REMEMBERED_PHRASES = 400

_NEUTRAL_FOCUS, _BANDWIDTH = 1.6, 0.53
_PLAIN, _PLAIN_IF_SAD = 0.7, 1.5
"""How far from neutral towards an emotion a usual voice may lie and still be taken for a plain one."""
_LESS_NEUTRAL, _LESS_SAD = 0.35, 0.25
_HALF_TRUSTED_USUAL_SECONDS = 1.5


def is_lone_clip(speech: Iterable[Phrase | Utterance | Segment]) -> bool:
    """Whether there is too little speech to tell a usual voice from the emotion of the moment."""
    return sum(one.end - one.start for one in speech) <= _LONE_CLIP_SECONDS


def reference_offset(classifier: Classifier, phrases: Sequence[Phrase]) -> np.ndarray:
    """The offset of a voice that is known to be neutral in `phrases`."""
    seconds, mean = sum(one.seconds for one in phrases), weighted_mean(phrases, [one.values for one in phrases])
    return (mean - classifier.neutral_values) * seconds / (seconds + _HALF_TRUSTED_SECONDS)


def remove_baselines(
    classifier: Classifier,
    phrases: Sequence[Phrase],
    names: Sequence[str | None],
    references: References,
    estimate: bool,
) -> list[Phrase]:
    """Subtract each speaker's offset from their phrases.

    Args:
        classifier: the model that gave the phrases' values.
        phrases: one recording's phrases.
        names: each phrase's speaker according to a transcript. A reference may use this name or `Phrase.speaker`.
        references: offsets that replace the estimate.
        estimate: whether to estimate the offset of a speaker who has no reference.
    """
    voices = defaultdict(list)
    for phrase in phrases:
        voices[phrase.channel, phrase.speaker].append(phrase)
    offsets = {
        voice: _offset(classifier, voice, voice_phrases if estimate else [], references)
        for voice, voice_phrases in voices.items()
    }
    adjusted = []
    for phrase, name in zip(phrases, names, strict=True):
        keys = [key for key in ((phrase.channel, name), (None, name)) if name and key in references]
        offset = references[keys[0]] if keys else offsets[phrase.channel, phrase.speaker]
        adjusted.append(replace(phrase, values=phrase.values - offset))
    return adjusted


def warn_about_unused_references(
    phrases: Sequence[Phrase], names: Sequence[str | None], references: References
) -> None:
    """Log each reference that applies to no phrase. `names` is as in `remove_baselines`."""
    for channel, speaker in references if phrases else ():
        if not any(
            channel in (None, phrase.channel) and speaker in (None, phrase.speaker, name)
            for phrase, name in zip(phrases, names, strict=True)
        ):
            whose = f"speaker {speaker}" if speaker else f"channel {channel}"
            log.warning("the reference for %s was not used on a recording that has no such voice", whose)


class RunningBaselines:
    """`remove_baselines` for a stream, from each speaker's latest speech."""

    def __init__(self, classifier: Classifier, references: References, estimate: bool) -> None:
        self._classifier, self._references, self._estimate = classifier, references, estimate
        self._history: dict[str | None, deque[Phrase]] = defaultdict(lambda: deque(maxlen=_REMEMBERED_PHRASES))
        self._offsets: dict[str | None, np.ndarray | float] = {}

    def add(self, phrase: Phrase) -> Phrase:
        self._history[phrase.speaker].append(phrase)
        self._offsets.pop(phrase.speaker, None)
        return self.removed(phrase)

    def removed(self, phrase: Phrase) -> Phrase:
        if (speaker := phrase.speaker) not in self._offsets:
            own = list(self._history[speaker]) if self._estimate else []
            self._offsets[speaker] = _offset(self._classifier, (None, speaker), own, self._references)
        return replace(phrase, values=phrase.values - self._offsets[speaker])


def _offset(
    classifier: Classifier, voice: Voice, phrases: Sequence[Phrase], references: References
) -> np.ndarray | float:
    channel, speaker = voice
    for key in (voice, (None, speaker), (channel, None), (None, None)):
        if key in references:
            return references[key]
    if is_lone_clip(phrases) or classifier.neutral_values is None:
        return 0.0
    return estimate_offset(
        classifier, np.array([one.values for one in phrases]), np.array([one.evidence for one in phrases])
    )


def estimate_offset(classifier: Classifier, values: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """How far a speaker's usual voice lies from a typical neutral one, unless it is itself an emotion."""
    labels, typical = classifier.labels, classifier.neutral_values
    assert typical is not None
    count, neutral, sad = len(labels), labels.index("neutral"), np.array(labels) == "sadness"
    # Distances count in units of a typical neutral voice's lead, so that they suit any model's logits.
    unit = max(typical[neutral] - np.delete(typical[:count], neutral).mean(), 1e-3)
    offsets = values - typical
    offsets[:, :count] -= offsets[:, :count].mean(axis=1, keepdims=True)

    # The usual voice is the mode that mean shift reaches from the most neutral phrases.
    weights = seconds * np.exp(_NEUTRAL_FOCUS * classifier.log_scores(values)[:, neutral]) + 1e-30
    for _ in range(3):
        distances = np.square(offsets - np.average(offsets, 0, weights))[:, :count].sum(axis=1)
        weights = seconds * np.exp(-distances / (2 * (_BANDWIDTH * unit) ** 2)) + 1e-30
    usual = np.average(offsets, 0, weights)

    # A soft voice or a far microphone sounds sad. Nothing but anger makes a voice sound clearly angry.
    rises = (usual[:count] - usual[neutral]).clip(min=0) / unit / np.where(sad, _PLAIN_IF_SAD, _PLAIN)
    plain = np.exp(-(rises.max().clip(max=2) ** 10))
    offset = plain * usual
    # A lone clip must lean to neutral, since its voice is unknown. Here less of a change is enough, sadness apart.
    offset[neutral] += _LESS_NEUTRAL * unit
    offset[:count][sad] += _LESS_SAD * unit * plain
    return offset * weights.sum() / (weights.sum() + _HALF_TRUSTED_USUAL_SECONDS)
