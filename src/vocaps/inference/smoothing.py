"""Grouping phrases into stable runs of one emotion: a change must earn its place."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from vocaps.inference.baseline import is_lone_clip
from vocaps.inference.classifier import Classifier
from vocaps.inference.phrases import Phrase, pool
from vocaps.results import Prediction

_MAX_PAUSE_SECONDS = 1.5
_MAX_SEGMENT_SECONDS = 120.0
# In log probability times seconds. An emotion that has lasted takes more evidence to end.
_MIN_CHANGE_COST, _MAX_CHANGE_COST, _CHANGE_COST_PER_SECOND = 0.1, 4.0, 0.15
_LOOKAHEAD_PHRASES = 2


def smooth(classifier: Classifier, phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """The runs, in order of start. Each channel and each given turn has its own."""
    smoother, runs = Smoother(classifier), []
    for _, own in groupby(sorted(phrases, key=_track), _track):
        runs += [run for phrase in own for run in smoother.add(phrase)] + smoother.flush()
    return sorted(runs, key=lambda run: (run[0].start, run[0].channel or 0))


def overall_prediction(
    classifier: Classifier,
    phrases: Sequence[Phrase],
    min_confidence: float,
    seconds: float,
    file: str | None = None,
    warnings: Sequence[str] = (),
) -> Prediction:
    answer = classifier.answer(_overall_values(classifier, phrases), min_confidence)
    return Prediction(file, seconds, **answer, warnings=tuple(warnings))


def _overall_values(classifier: Classifier, phrases: Sequence[Phrase]) -> np.ndarray | None:
    """A recording's values: the mean over its speech, with the emotion that its timeline gives most time on top."""
    values, count = pool(classifier, phrases), len(classifier.labels)
    if values is None or not count or is_lone_clip(phrases):
        return values
    shares = np.zeros(count)
    for run in smooth(classifier, phrases):
        shares[run_values(classifier, run)[:count].argmax()] += run[-1].end - run[0].start
    # A shorter but surer emotion can lead the mean. Then the mean moves towards the shares of time until they agree.
    blends = np.linspace(np.exp(values[:count]), shares / shares.sum(), 11)
    values[:count] = np.log(blends[(blends.argmax(axis=1) == shares.argmax()).argmax()].clip(min=1e-300))
    return values


def _track(phrase: Phrase) -> tuple[int, int]:
    return phrase.channel or 0, phrase.turn or 0


def run_values(classifier: Classifier, run: list[Phrase]) -> np.ndarray:
    """A run's values: the mean that its emotion was chosen by."""
    weights = np.array([phrase.evidence for phrase in run])
    return np.einsum("p,pv->v", weights / weights.sum(), [phrase.values for phrase in run])


class Smoother:
    """Fixed-lag Viterbi decoding over phrases, which must come in order. A run never spans two speakers."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self._undecided: list[Phrase] = []
        self._run: list[Phrase] = []
        self._label = -1

    def add(self, phrase: Phrase) -> list[list[Phrase]]:
        """The runs that this phrase completes."""
        same_speaker = not self._undecided or self._undecided[-1].speaker == phrase.speaker
        done = self.wait_until(phrase.start) if same_speaker else self.flush()
        self._undecided.append(phrase)
        return done + self._decide(_LOOKAHEAD_PHRASES)

    def wait_until(self, time: float) -> list[list[Phrase]]:
        """The runs that are complete if no phrase starts before `time`."""
        return self.flush() if self._undecided and time - self._undecided[-1].end > _MAX_PAUSE_SECONDS else []

    def flush(self) -> list[list[Phrase]]:
        return self._decide(0) + self._close()

    def _decide(self, leave: int) -> list[list[Phrase]]:
        done = []
        if not self._classifier.labels:  # With only ratings, there is no emotion to hold a run together.
            done, self._undecided = [[phrase] for phrase in self._undecided], []
        while len(self._undecided) > leave:
            lasted = self._run[-1].end - self._run[0].start if self._run else 0
            cost = min(max(_CHANGE_COST_PER_SECOND * lasted, _MIN_CHANGE_COST), _MAX_CHANGE_COST)
            best = np.zeros(len(self._classifier.labels))
            for phrase in reversed(self._undecided):
                own = phrase.evidence * self._classifier.log_scores(phrase.values)
                best = own + np.maximum(best, best.max() - cost / 2)
            phrase = self._undecided.pop(0)
            if not self._run or best.max() - cost > best[self._label]:
                done += self._close()
                self._label = int(best.argmax())
            elif phrase.end - self._run[0].start > _MAX_SEGMENT_SECONDS:
                done += self._close()
            self._run.append(phrase)
        return done

    def _close(self) -> list[list[Phrase]]:
        run, self._run = self._run, []
        return [run] if run else []
