"""The eight pitch rows, from Praat's autocorrelation pitch. Each is 0 on unvoiced frames."""

import numpy as np
import parselmouth

from vocaps.features.settings import PRAAT_STEP_SECONDS, FeatureSettings


def pitch_track(sound: parselmouth.Sound, times: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """F0 in Hz at `times`; NaN where unvoiced."""
    pitch = sound.to_pitch_ac(PRAAT_STEP_SECONDS, settings.pitch_floor, pitch_ceiling=settings.pitch_ceiling)
    return np.array([pitch.get_value_at_time(time) for time in times.tolist()])


def pitch_rows(sound: parselmouth.Sound, times: np.ndarray, hop: float, settings: FeatureSettings) -> np.ndarray:
    f0 = pitch_track(sound, times, settings)
    if np.isnan(f0).all():
        return np.zeros((8, len(times)))
    return np.nan_to_num([f0, np.gradient(f0, hop), *_normalised(f0), *_normalised(np.log(f0))])


def _normalised(values: np.ndarray) -> list[np.ndarray]:
    """By the clip's mean, by its minimum and maximum, and by its mean and deviation."""
    centred, above_minimum = values - np.nanmean(values), values - np.nanmin(values)
    return [centred, above_minimum / (np.nanmax(above_minimum) or 1), centred / (np.nanstd(values) or 1)]
