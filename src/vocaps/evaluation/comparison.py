"""`vocaps.compare`: runs side by side on the clips that they share, with paired tests."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from vocaps.arguments import check_path
from vocaps.corpus.agreement import correlations
from vocaps.corpus.labels import get_label_key
from vocaps.corpus.ratings import number
from vocaps.errors import VocapsError
from vocaps.evaluation.intervals import (
    compute_correlation_intervals,
    compute_paired_tests,
    compute_proportion_intervals,
)
from vocaps.evaluation.metrics import METRICS, NO_SPEECH, compute_sample_sizes, scores
from vocaps.evaluation.resampling import Estimates, Resampler
from vocaps.evaluation.runs import Run, clip_ids, read_run
from vocaps.files.paths import File
from vocaps.formats.tables import Row
from vocaps.progress import log
from vocaps.results import RATINGS

_DESCRIBED = ("subject", "protocol", "version", "recipe", "encoder", "seed")

Answers = list[list[Row]]
"""One run's rows for each shared clip."""
Statistic = Callable[[np.ndarray], Sequence[float]]
"""One run's scores for any weights of the clips."""


class _Comparison(NamedTuple):
    """The results for a group of metrics that are scored on the same clips. Each dict is keyed by metric."""

    values: list[dict[str, float]]
    intervals: list[dict[str, list[float]]]
    differences: list[dict[str, dict[str, Any]]]
    """For each run after the first."""
    warning: str | None


def compare(reports: File | Iterable[File], *more: File) -> dict[str, Any]:
    """Compare two or more folders that `vocaps.evaluate` wrote, each with the first.

    Gives `runs`, with their scores on the clips that all of them tested; `differences`, with 95% intervals and
    p-values from a paired test over speakers; `differing_clips`; and `notes`.

    Raises:
        VocapsError: a folder holds no report, or the runs share no test clip.
    """
    paths = [*(reports if isinstance(reports, Iterable) and not isinstance(reports, str) else [reports]), *more]
    for path in paths:
        check_path("a report", path)
    if len(paths) < 2:
        raise VocapsError("give at least two report folders to compare")
    runs = [read_run(os.fspath(path)) for path in paths]
    answers, notes = _shared_clips(runs)
    clips = [rows[0] for rows in answers[0]]
    # One run may have been given speaker ids that another was not.
    speakers = max(([rows[0]["speaker"] or None for rows in own] for own in answers), key=lambda ids: len(set(ids)))
    classed = [all(rows[0]["truth"] for rows in own) for own in zip(*answers, strict=True)]
    comparisons = [_compare_classes(answers, speakers, classed)] if any(classed) else []
    comparisons += filter(None, (_compare_rating(answers, speakers, name) for name in RATINGS))
    if not comparisons:
        raise VocapsError("the runs score no emotion or rating in common, so they cannot be compared")
    warnings = list(dict.fromkeys(comparison.warning for comparison in comparisons if comparison.warning))
    for warning in warnings:
        log.warning("%s", warning)
    resampler = Resampler(speakers)
    return {
        "clips": len(clips),
        "intervals_over": resampler.over,
        "resampled": resampler.cluster_count,
        "metrics": [name for comparison in comparisons for name in comparison.values[0]],
        "runs": [
            {"name": run.name, **{key: run.report.get(key) for key in _DESCRIBED}}
            | _merge_dicts(comparison.values[index] for comparison in comparisons)
            | {"intervals": _merge_dicts(comparison.intervals[index] for comparison in comparisons)}
            for index, run in enumerate(runs)
        ],
        "differences": [
            {"run": run.name, "against": runs[0].name}
            | _merge_dicts(comparison.differences[index] for comparison in comparisons)
            for index, run in enumerate(runs[1:])
        ],
        "differing_clips": [
            {"file": clip["file"], "speaker": speaker, "truth": clip["truth"], "answers": run_labels}
            for clip, speaker, has_class, *rows in zip(clips, speakers, classed, *answers, strict=True)
            if has_class
            and len(set(map(get_label_key, run_labels := [_usual_answer(run_rows) for run_rows in rows]))) > 1
        ],
        "notes": notes + _cautions(runs) + warnings,
    }


def _shared_clips(runs: Sequence[Run]) -> tuple[list[Answers], list[str]]:
    """A clip is shared if every run tested it, under the same label."""
    ids = clip_ids(runs)
    found: list[dict[tuple[str, str], list[Row]]] = []
    # A run may score a clip on its ratings alone.
    unclassed = {
        name
        for run, own in zip(runs, ids, strict=True)
        for name, row in zip(own, run.rows, strict=True)
        if not row["truth"]
    }
    for run, own in zip(runs, ids, strict=True):
        found.append(defaultdict(list))
        for name, row in zip(own, run.rows, strict=True):
            found[-1][name, "" if name in unclassed else get_label_key(row["truth"])].append(row)
    shared = [clip for clip in found[0] if all(clip in rows for rows in found)]
    relabelled = len(set(ids[0]).intersection(*ids) - {name for name, _ in shared})
    if not shared:
        cause = "give every shared clip different labels" if relabelled else "share no test clip"
        raise VocapsError(
            f"{' and '.join(run.name for run in runs)} {cause}, so they cannot be compared: "
            "evaluate each on the same corpus, with the same --map and --only-fold"
        )
    notes = [
        f"{run.name} tested {len(rows)} clips, of which only the {len(shared)} that every run shares are compared."
        for run, rows in zip(runs, found, strict=True)
        if len(rows) > len(shared)
    ]
    notes += [f"{relabelled} clips are left out because the runs give them different labels."] * bool(relabelled)
    return [[rows[clip] for clip in shared] for rows in found], notes


def _merge_dicts(dicts: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {key: value for entries in dicts for key, value in entries.items()}


def _weighted_rows(answers: Answers, wanted: Sequence[bool]) -> tuple[list[Row], Callable[[np.ndarray], np.ndarray]]:
    """The `wanted` clips' rows, and what turns those clips' weights into theirs. A clip's rows share its weight."""
    selected = list(compress(answers, wanted))
    clips = np.array([index for index, rows in enumerate(selected) for _ in rows])
    shares = 1 / np.bincount(clips)[clips]
    return [row for rows in selected for row in rows], lambda weights: weights[clips] * shares


def _class_scores(answers: Answers, wanted: Sequence[bool]) -> Statistic:
    rows, weigh = _weighted_rows(answers, wanted)
    labels, codes = np.unique([(row["truth"], row["emotion"]) for row in rows], return_inverse=True)
    size = len(labels)
    cells = codes.reshape(-1, 2) @ (size, 1)
    return lambda weights: scores(np.bincount(cells, weigh(weights), size**2).reshape(size, size))


def _compare_classes(runs: Sequence[Answers], speakers: Sequence[str | None], mask: Sequence[bool]) -> _Comparison:
    """Compare `METRICS` on the clips that `mask` selects."""
    resampler = Resampler(list(compress(speakers, mask)))
    estimates = [resampler.estimate(_class_scores(answers, mask)) for answers in runs]
    sample_sizes = compute_sample_sizes(resampler, [rows[0]["truth"] for rows in compress(runs[0], mask)])
    return _build_comparison(
        METRICS,
        estimates,
        [compute_proportion_intervals(estimate, sample_sizes) for estimate in estimates],
        [compute_paired_tests(estimate, estimates[0], sample_sizes) for estimate in estimates[1:]],
        resampler.warning,
    )


def _compare_rating(runs: Sequence[Answers], speakers: Sequence[str | None], name: str) -> _Comparison | None:
    """Compare the rating `name` on the clips that have it in every run. None if there are none."""

    def pair(row: Row) -> list[float | None]:
        return [number(row[f"{side}_{name}"]) for side in ("true", "predicted")]

    def statistic(answers: Answers) -> Statistic:
        rows, weigh = _weighted_rows(answers, wanted)
        truth, given = np.array([pair(row) for row in rows]).T
        return lambda weights: correlations(truth, given, weigh(weights))

    wanted = [all(None not in pair(row) for rows in own for row in rows) for own in zip(*runs, strict=True)]
    if not any(wanted):
        return None
    resampler = Resampler(list(compress(speakers, wanted)))
    estimates = [resampler.estimate(statistic(answers)) for answers in runs]
    return _build_comparison(
        (f"{name}_ccc", f"{name}_pearson"),
        estimates,
        [compute_correlation_intervals(estimate, resampler.clip_count) for estimate in estimates],
        [compute_paired_tests(estimate, estimates[0]) for estimate in estimates[1:]],
        resampler.warning,
    )


def _build_comparison(
    metrics: Sequence[str],
    estimates: Sequence[Estimates],
    intervals: Sequence[list[list[float]]],
    tests: Sequence[list[dict[str, Any]]],
    warning: str | None,
) -> _Comparison:
    def key_by_metric[Value](runs: Iterable[list[Value]]) -> list[dict[str, Value]]:
        return [dict(zip(metrics, values, strict=True)) for values in runs]

    values = (estimate.values.tolist() for estimate in estimates)
    return _Comparison(key_by_metric(values), key_by_metric(intervals), key_by_metric(tests), warning)


def _usual_answer(rows: Sequence[Row]) -> str:
    return Counter(row["emotion"] or NO_SPEECH for row in rows).most_common(1)[0][0]


def _cautions(runs: Sequence[Run]) -> list[str]:
    notes = [
        f"LEAK: {run.name} was trained on some of its test speakers or clips, which inflates its scores."
        for run in runs
        if isinstance(audit := run.report.get("audit"), dict) and audit.get("leaking")
    ]
    if len(protocols := {str(run.report["protocol"]) for run in runs}) > 1:
        notes.append(f"The runs follow different protocols: {', '.join(sorted(protocols))}.")
    return notes
