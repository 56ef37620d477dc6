"""Plain reading made slower, halting and at times child-like.

The acted corpora are slow only when sad or disgusted, and high only when excited. People are not.
"""

import warnings

import numpy as np
from parselmouth import PraatWarning, Sound, praat

from vocaps.audio import SAMPLE_RATE
from vocaps.inference.vad import MAX_UTTERANCE_SAMPLES, STEP


def slow_reader(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=PraatWarning):
        changed = _halting(_other_voice(samples[: 2 * SAMPLE_RATE], random), random)
    return changed[: min(len(changed) // STEP * STEP, MAX_UTTERANCE_SAMPLES)]


def _other_voice(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    formants, pitch = (random.uniform(1.1, 1.3), random.uniform(220, 310)) if random.random() < 0.4 else (1.0, 0.0)
    praat.run(f"random_initializeWithSeedUnsafelyButPredictably ({random.integers(2**31)})")
    changed = praat.call(
        Sound(samples, SAMPLE_RATE), "Change gender", 75, 600, formants, pitch, 1.0, random.uniform(1, 1.8)
    )
    return changed.values[0].astype(np.float32)


def _halting(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Put pauses of up to 0.35 s into the three deepest dips between words."""
    frames = samples[: len(samples) // STEP * STEP].reshape(-1, STEP)
    power = frames.var(axis=1)
    dips = 1 + np.flatnonzero((power[1:-1] <= power[:-2]) & (power[1:-1] <= power[2:]))
    pieces = np.split(samples, np.sort(dips[power[dips].argsort()[:3]]) * STEP + STEP // 2)
    pauses = (random.normal(0, power.min() ** 0.5, random.integers(9) * STEP) for _ in pieces)
    return np.concatenate([part for pair in zip(pieces, pauses, strict=True) for part in pair], dtype=np.float32)
