"""How well answers agree with ratings. Training chooses by it, and evaluation reports it."""

import numpy as np


def correlations(truth: np.ndarray, answers: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """Lin's concordance correlation (CCC) and Pearson's r. Both are 0 where either side does not vary."""
    if weights is not None and not weights.any():
        return 0.0, 0.0
    (own, shared), (_, other) = np.cov(truth, answers, ddof=0, aweights=weights)
    if min(own, other) < 1e-14:
        return 0.0, 0.0
    gap = np.average(truth - answers, weights=weights)
    return float(2 * shared / (own + other + gap**2)), float(shared / np.sqrt(own * other))
