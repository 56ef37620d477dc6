"""95% confidence intervals that keep their coverage with few speakers.

Each uses the jackknife variance over speakers, or the variance over clips if that is larger, with a quantile of
Student's t. It is then widened to contain the percentile bootstrap interval over clips.
"""

from typing import Any

import numpy as np

from vocaps.evaluation.resampling import Estimates

_CONFIDENCE = 0.95
_MAX_CORRELATION = 1 - 1e-9
_ROUNDING_ERROR = 1e-12
_INTEGRATION_POINTS = 20_001


def compute_proportion_intervals(estimates: Estimates, sample_sizes: np.ndarray) -> list[list[float]]:
    """Wilson intervals on an effective sample size of at most `sample_sizes`. They have a width at 0 and 1 too."""
    proportions = estimates.values
    clip_variances = proportions * (1 - proportions)
    speaker_variances = _compute_jackknife_variance(proportions, estimates.jackknife)
    inverse_sizes = np.maximum(1 / sample_sizes, speaker_variances / np.maximum(clip_variances, _ROUNDING_ERROR))
    spread = compute_t_quantile(estimates.degrees_of_freedom) ** 2 * inverse_sizes
    centres = (proportions + spread / 2) / (1 + spread)
    margins = np.sqrt(spread * clip_variances + spread**2 / 4) / (1 + spread)
    return np.clip(_widen_to_bootstrap(centres - margins, centres + margins, estimates.bootstrap), 0, 1).tolist()


def compute_correlation_intervals(estimates: Estimates, clip_count: int) -> list[list[float]]:
    """Intervals on Fisher's z scale, on which independent clips give a variance of 1 / (`clip_count` - 3)."""
    if clip_count <= 3:
        return [[-1.0, 1.0] for _ in estimates.values]
    centres = _transform_fisher(estimates.values)
    speaker_variances = _compute_jackknife_variance(centres, _transform_fisher(estimates.jackknife))
    errors = np.sqrt(np.maximum(speaker_variances, 1 / (clip_count - 3)))
    margins = compute_t_quantile(estimates.degrees_of_freedom) * errors
    bounds = _widen_to_bootstrap(np.tanh(centres - margins), np.tanh(centres + margins), estimates.bootstrap)
    return np.clip(bounds, -1, 1).tolist()


def compute_paired_tests(
    estimates: Estimates, reference: Estimates, sample_sizes: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """Each metric's `difference` from `reference`, with its `interval` and two-sided `p`.

    Args:
        estimates: from the same `Resampler` as `reference`.
        reference: the run to subtract.
        sample_sizes: given for proportions, and None for correlations.
    """
    differences = estimates.values - reference.values
    bootstrap = estimates.bootstrap - reference.bootstrap
    clip_variances = bootstrap.var(axis=0)
    limit = 2
    if sample_sizes is not None:
        # One pseudo-clip in favour of each run keeps the variance positive where the runs always agree.
        clip_variances += 2 / sample_sizes**2
        limit = 1
    speaker_variances = _compute_jackknife_variance(differences, estimates.jackknife - reference.jackknife)
    errors = np.sqrt(np.maximum(speaker_variances, clip_variances))
    margins = compute_t_quantile(estimates.degrees_of_freedom) * errors
    bounds = np.clip(_widen_to_bootstrap(differences - margins, differences + margins, bootstrap), -limit, limit)
    t_values = np.abs(differences) / np.maximum(errors, _ROUNDING_ERROR)
    t_p_values = 1 - np.interp(t_values, *_tabulate_t_distribution(estimates.degrees_of_freedom))
    tail_counts = np.minimum((bootstrap <= _ROUNDING_ERROR).sum(axis=0), (bootstrap >= -_ROUNDING_ERROR).sum(axis=0))
    p_values = np.clip(2 * (tail_counts + 1) / (len(bootstrap) + 1), t_p_values, 1)
    return [
        {"difference": difference, "interval": interval, "p": p_value}
        for difference, interval, p_value in zip(differences.tolist(), bounds.tolist(), p_values.tolist(), strict=True)
    ]


def compute_t_quantile(degrees_of_freedom: int) -> float:
    """The critical value of Student's t for a two-sided 95% interval."""
    t_values, probabilities = _tabulate_t_distribution(degrees_of_freedom)
    return float(np.interp(_CONFIDENCE, probabilities, t_values))


def _tabulate_t_distribution(degrees_of_freedom: int) -> tuple[np.ndarray, np.ndarray]:
    """Values t, and P(|T| < t) for each. SciPy is not a dependency of `evaluate` or `compare`.

    With t = sqrt(df) * tan(angle), the angle's density is proportional to cos(angle) ** (df - 1).
    """
    angles = np.linspace(0, np.pi / 2, _INTEGRATION_POINTS)
    densities = np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees_of_freedom - 1)
    return np.sqrt(degrees_of_freedom) * np.tan(angles), np.append(0, densities.cumsum() / densities.sum())


def _compute_jackknife_variance(values: np.ndarray, replicates: np.ndarray) -> np.ndarray:
    return (len(replicates) - 1) * ((replicates - values) ** 2).mean(axis=0)


def _transform_fisher(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -_MAX_CORRELATION, _MAX_CORRELATION))


def _widen_to_bootstrap(lows: np.ndarray, highs: np.ndarray, bootstrap: np.ndarray) -> np.ndarray:
    """Bounds shaped (metrics, 2) that also contain the percentile interval of `bootstrap`."""
    bootstrap_lows, bootstrap_highs = np.quantile(bootstrap, [(1 - _CONFIDENCE) / 2, (1 + _CONFIDENCE) / 2], axis=0)
    return np.column_stack([np.minimum(lows, bootstrap_lows), np.maximum(highs, bootstrap_highs)])
