"""The 28 rows on the vocal tract, the spectrum's shape and voice quality, by Praat's definitions."""

import numpy as np
import parselmouth
from parselmouth.praat import call

from vocaps.features.settings import FORMANTS, LPC_ORDER, PRAAT_STEP_SECONDS, FeatureSettings
from vocaps.features.spectrum import NYQUIST_HZ

_HARMONICITY_FLOOR_DB = -20.0  # Praat gives -200 on silent frames, which would swamp the row's scale.


def spectral_moments(power: np.ndarray) -> np.ndarray:
    """Centre of gravity, third central moment, skewness and excess kurtosis of (frames, bins) spectra."""
    hertz = np.linspace(0, NYQUIST_HZ, power.shape[1])
    with np.errstate(invalid="ignore", divide="ignore"):
        share = power / power.sum(axis=1, keepdims=True, dtype=np.float64)
        centre = (share * hertz).sum(axis=1)
        offset = hertz - centre[:, None]
        squared = share * offset * offset
        second, third, fourth = squared.sum(1), (squared * offset).sum(1), (squared * offset * offset).sum(1)
        return np.nan_to_num([centre, third, third / second**1.5, fourth / second**2 - 3], posinf=0, neginf=0)


def vocal_tract_rows(
    sound: parselmouth.Sound, times: np.ndarray, power: np.ndarray, settings: FeatureSettings
) -> np.ndarray:
    """What Praat leaves undefined, such as a formant that it does not find, is 0."""
    step, floor = PRAAT_STEP_SECONDS, settings.pitch_floor
    intensity = sound.to_intensity(floor, step)
    harmonicity = sound.to_harmonicity_ac(step, floor)
    formant = sound.to_formant_burg(step, maximum_formant=settings.formant_ceiling)
    lpc = call(call(sound, "To LPC (autocorrelation)", LPC_ORDER, 0.025, step, 50.0), "Down to Matrix (lpc)")
    inside = times.clip(formant.xs()[0], formant.xs()[-1]).tolist()
    rows = [
        np.interp(times, intensity.xs(), intensity.values[0].clip(min=0)),
        *(
            [measure(number, time) for time in inside]
            for measure in (formant.get_value_at_time, formant.get_bandwidth_at_time)
            for number in range(1, FORMANTS + 1)
        ),
        np.interp(times, harmonicity.xs(), harmonicity.values[0].clip(min=_HARMONICITY_FLOOR_DB)),
        *spectral_moments(power),
        *(np.interp(times, lpc.xs(), coefficient) for coefficient in lpc.values),
    ]
    return np.nan_to_num(rows)
