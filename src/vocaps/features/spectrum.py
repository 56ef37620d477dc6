"""Short-time spectra and the mel scale."""

import numpy as np

from vocaps.audio import SAMPLE_RATE

NYQUIST_HZ = SAMPLE_RATE / 2

# Slaney's scale, which Whisper uses: linear up to 1 kHz and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


def mel_edges(bands: int) -> np.ndarray:
    """The `bands` + 2 corner frequencies, in Hz, of triangular filters from 0 to 8 kHz."""
    mels = np.linspace(0, _KNEE_MEL + np.log(NYQUIST_HZ / _KNEE_HZ) / _LOG_STEP, bands + 2)
    return np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, _KNEE_HZ * np.exp(_LOG_STEP * (mels - _KNEE_MEL)))


def mel_filters(bands: int, fft_size: int) -> np.ndarray:
    """Filters of equal area, shaped (frequency bins, bands)."""
    edges = mel_edges(bands)
    hertz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)[:, None]
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return (np.maximum(0, np.minimum(rising, falling)) * 2 / (edges[2:] - edges[:-2])).astype(np.float32)


def hann(size: int) -> np.ndarray:
    """The periodic Hann window."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


def power_spectra(samples: np.ndarray, centres: np.ndarray, window: int, fft_size: int) -> np.ndarray:
    """The power of Hann-windowed frames around the sample positions `centres`, shaped (frames, bins)."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (window // 2, window)), window)
    spectra = np.fft.rfft(frames[centres] * hann(window), fft_size)
    return spectra.real**2 + spectra.imag**2
