"""Scores from outcomes. Only classes in the test clips are averaged, and no emotion counts as wrong."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vocaps.augment.degrade import HARMLESS, HARSH
from vocaps.evaluation.breakdown import groups
from vocaps.evaluation.intervals import compute_proportion_intervals
from vocaps.evaluation.resampling import Resampler
from vocaps.evaluation.scoring import Outcome

NO_SPEECH = "(no speech)"
METRICS = ("uar", "accuracy", "macro_f1")

_RELIABILITY_BINS = 10
_MISTAKES_SHOWN = 15


def scores(confusion: np.ndarray) -> tuple[float, float, float]:
    """UAR, accuracy and macro F1 of a square matrix with the truth in its rows."""
    right, actual, answered = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    present = actual > 0
    f1 = 2 * right[present] / (actual + answered)[present]
    return float((right[present] / actual[present]).mean()), float(right.sum() / actual.sum()), float(f1.mean())


def compute_sample_sizes(resampler: Resampler, labels: Sequence[str]) -> np.ndarray:
    """The effective number of independent clips for each of `METRICS`. A rare class lowers it for UAR and F1."""
    _, classes, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    balanced_size = resampler.count_effective_clips(1 / class_sizes[classes])
    return np.array([balanced_size, resampler.count_effective_clips(np.ones(len(labels))), balanced_size])


def class_scores(outcomes: Sequence[Outcome], by: Sequence[str] = ()) -> dict[str, Any]:
    """The summary of the clips that have a class. If none has, the scores are null."""
    if classed := [outcome for outcome in outcomes if outcome.clip.emotion]:
        return Scorer(classed).summary(by)
    over = Resampler.from_clips([outcome.clip for outcome in outcomes]).over
    return dict.fromkeys(METRICS) | {"intervals_over": over, "confident_mistakes": []}


class Scorer:
    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        self.outcomes = outcomes
        self.classes = sorted({outcome.clip.emotion for outcome in outcomes})
        answers = [outcome.answer for outcome in outcomes]
        others = {label for one in answers for label in (*one.scores, *one.stressed.values()) if label} - set(
            self.classes
        )
        self.answers = [*self.classes, *sorted(others), NO_SPEECH]
        self._index = {label: index for index, label in enumerate(self.answers)}
        self._cells = self._cells_of([outcome.answer.emotion for outcome in outcomes])

    def summary(self, by: Sequence[str] = ()) -> dict[str, Any]:
        """`by` names columns of the corpus to break the scores down by."""
        confusion = self._confusion(self._cells)
        reliability = self._reliability()
        gaps = [part["clips"] * abs(part["accuracy"] - part["confidence"]) for part in reliability]
        wrong = [one for one in self.outcomes if one.answer.emotion not in (one.clip.emotion, None)]
        wrong.sort(key=lambda one: -(one.answer.confidence or 0))
        by_corpus = self._by(lambda one: one.clip.corpus)
        return dict(zip(METRICS, scores(confusion), strict=True)) | {
            **self._intervals(),
            # No answer that ignores the sound does better than always naming the commonest class.
            "chance": {"uar": 1 / len(self.classes), "accuracy": int(confusion.sum(axis=1).max()) / len(self.outcomes)},
            "clips": len(self.outcomes),
            "no_speech": int(confusion[:, -1].sum()),
            "calibration_error": sum(gaps) / max(1, sum(part["clips"] for part in reliability)),
            "confusion": {
                "truth": self.classes,
                "answers": self.answers,
                "counts": confusion[: len(self.classes)].tolist(),
            },
            "by_class": {label: self._of_class(confusion, index) for index, label in enumerate(self.classes)},
            "by_corpus": by_corpus,
            "mean_corpus_uar": float(np.mean([one["uar"] for one in by_corpus.values()])),
            "by_speaker": self._by(lambda one: one.clip.speaker_id),
            "by_sex": self._by(lambda one: one.clip.sex),
            "by_fold": self._by(lambda one: one.fold),
            "by_column": {column: self._by_column(column) for column in by},
            "reliability": reliability,
            "stress": self._stress(),
            "confident_mistakes": [
                {
                    "file": one.clip.name,
                    "truth": one.clip.emotion,
                    "emotion": one.answer.emotion,
                    "confidence": one.answer.confidence,
                }
                for one in wrong[:_MISTAKES_SHOWN]
            ],
        }

    def _cells_of(self, answers: Sequence[str | None]) -> np.ndarray:
        truth = np.array([self._index[outcome.clip.emotion] for outcome in self.outcomes])
        return truth * len(self.answers) + np.array([self._index[answer or NO_SPEECH] for answer in answers])

    def _confusion(self, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(cells, weights, len(self.answers) ** 2).reshape(len(self.answers), -1)

    def _intervals(self) -> dict[str, Any]:
        clips = [outcome.clip for outcome in self.outcomes]
        resampler = Resampler.from_clips(clips)
        estimates = resampler.estimate(lambda weights: scores(self._confusion(self._cells, weights)))
        sample_sizes = compute_sample_sizes(resampler, [clip.emotion for clip in clips])
        return {
            "intervals": dict(zip(METRICS, compute_proportion_intervals(estimates, sample_sizes), strict=True)),
            "intervals_over": resampler.over,
            "interval_warning": resampler.warning,
        }

    @staticmethod
    def _of_class(confusion: np.ndarray, index: int) -> dict[str, float]:
        right, actual, answered = (
            int(confusion[index, index]),
            int(confusion[index].sum()),
            int(confusion[:, index].sum()),
        )
        return {
            "clips": actual,
            "recall": right / actual,
            "precision": right / max(answered, 1),
            "f1": 2 * right / (actual + answered),
        }

    def _by(self, group: Callable[[Outcome], Any]) -> dict[str, dict[str, float]]:
        members = defaultdict(list)
        for outcome, cell in zip(self.outcomes, self._cells, strict=True):
            members[group(outcome)].append(cell)
        members.pop(None, None)
        return {str(name): self._of_group(np.array(cells)) for name, cells in sorted(members.items())}

    def _by_column(self, column: str) -> dict[str, dict[str, float]]:
        clips = [outcome.clip for outcome in self.outcomes]
        return {
            name: self._of_group(self._cells[members])
            | {"speakers": len({clips[at].speaker_id for at in members} - {None})}
            for name, members in groups(clips, column).items()
        }

    def _of_group(self, cells: np.ndarray) -> dict[str, float]:
        confusion = self._confusion(cells)
        chance = 1 / int(confusion.any(axis=1).sum())
        return {"clips": len(cells), **dict(zip(METRICS, scores(confusion), strict=True)), "chance_uar": chance}

    def _reliability(self) -> list[dict[str, float]]:
        bins = defaultdict(list)
        for outcome in self.outcomes:
            if (confidence := outcome.answer.confidence) is not None:
                at = min(int(confidence * _RELIABILITY_BINS), _RELIABILITY_BINS - 1)
                bins[at].append((confidence, outcome.answer.emotion == outcome.clip.emotion))
        return [
            {"clips": len(pairs), **dict(zip(("confidence", "accuracy"), np.mean(pairs, axis=0).tolist(), strict=True))}
            for _, pairs in sorted(bins.items())
        ]

    def _stress(self) -> dict[str, dict[str, float]]:
        clean, rows = scores(self._confusion(self._cells))[0], {}
        for name in (HARMLESS | HARSH) if self.outcomes[0].answer.stressed else ():
            answers = [outcome.answer.stressed[name] for outcome in self.outcomes]
            cells = self._cells_of(answers)
            uar = scores(self._confusion(cells))[0]
            same, silent = float((cells == self._cells).mean()), answers.count(None) / len(answers)
            rows[name] = {"same_label": same, "uar": uar, "uar_lost": clean - uar, "no_speech": silent}
        return rows
