"""Which features separate which emotions: one-way ANOVA and pairwise t-tests on each clip's row means."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats

from vocaps import audio
from vocaps.cache import cache_path, cached_array, digest, source_digest
from vocaps.corpus import Clip
from vocaps.errors import CorpusError
from vocaps.features import FeatureSettings, extract
from vocaps.parallel import ordered_map
from vocaps.progress import track


def separation_table(clips: Sequence[Clip], settings: FeatureSettings) -> list[dict[str, str | float | None]]:
    """A row per feature: its F, its p, and Welch's p for each pair of emotions, none of them corrected."""
    emotions = np.array([clip.emotion for clip in clips])
    labels, counts = np.unique(emotions, return_counts=True)
    if len(labels) < 2 or counts.min() < 2:
        raise CorpusError("comparing emotions needs at least two of them, with at least two clips each")
    means = np.array(
        list(
            track(ordered_map(partial(_row_means, settings), clips, processes=True), "Extracting features", len(clips))
        )
    )
    groups = {str(label): means[emotions == label] for label in labels}
    with warnings.catch_warnings(action="ignore"):  # A constant row has no p, which the table shows as empty.
        anova = stats.f_oneway(*groups.values())
        columns = {"anova_f": anova.statistic, "anova_p": anova.pvalue}
        for one, other in combinations(groups, 2):
            columns[f"p {one} vs {other}"] = stats.ttest_ind(groups[one], groups[other], equal_var=False).pvalue
    return [
        {"feature": row}
        | {name: float(values[at]) if np.isfinite(values[at]) else None for name, values in columns.items()}
        for at, row in enumerate(settings.rows)
    ]


def _row_means(settings: FeatureSettings, clip: Clip) -> np.ndarray:
    def compute() -> np.ndarray:
        values = extract((clip.read(), audio.SAMPLE_RATE), settings).values.astype(np.float64)
        means = values.mean(axis=1)
        if "f0" in settings.rows and (voiced := values[settings.rows.index("f0")] > 0).any():
            pitch_rows = ["f0" in row for row in settings.rows]
            means[pitch_rows] = values[pitch_rows][:, voiced].mean(axis=1)
        # These have a mean of zero by construction, and a test of their rounding errors would mislead.
        means[[row.endswith(("_centred", "_zscore")) for row in settings.rows]] = 0
        return means

    code = source_digest("audio", "features", "evaluation/separation.py")
    return cached_array(cache_path("row-means", digest(clip.key, settings, code)), compute)
