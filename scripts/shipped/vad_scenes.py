"""The speech detector's training scenes, put together from speech, other sounds and synthetic ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from scenes import Scenes, replay
from scipy import ndimage, signal
from torch import Tensor
from torch.nn.functional import avg_pool2d
from vad_network import SpeechDetector

from vocaps.audio import SAMPLE_RATE
from vocaps.augment import channel
from vocaps.augment.channel import from_decibels, smooth_curves, sometimes, uniform, unit_level
from vocaps.augment.voice import roughen
from vocaps.corpus import Clip
from vocaps.inference.vad import STEP

_SCENE_STEPS = 64
_SCENE = _SCENE_STEPS * STEP
_HALF_BATCH = 24
_SHARES = {"voices-train": 0.3, "words": 0.18, "crema-d": 0.14, "librispeech": 0.08}


def speech_steps(samples: np.ndarray) -> np.ndarray:
    """Which steps of a clean clip are speech, going by their level between its floor and its peak."""
    voice_band = signal.sosfilt(signal.butter(2, (150, 4000), "bandpass", fs=SAMPLE_RATE, output="sos"), samples)
    level = 10 * np.log10(voice_band[: len(samples) // STEP * STEP].reshape(-1, STEP).var(axis=1) + 1e-12)
    floor, peak = np.percentile(level, 4), level.max()
    loud = level > np.clip(floor + 0.3 * (peak - floor), peak - 36, peak - 9)
    joined = ndimage.binary_closing(np.pad(loud, 8), np.ones(7))
    return ndimage.binary_opening(joined, np.ones(3))[8:-8]


def _whispered(waves: Tensor) -> Tensor:
    """Noise under the speech's spectral envelope, without the bass that voicing gives."""
    window = torch.hann_window(320)
    power = torch.stft(waves, 320, 80, window=window, return_complex=True).abs().square()
    envelope = avg_pool2d(power, (7, 1), 1, (3, 0)).sqrt() * torch.linspace(0, 8, 161).clamp(max=1).unsqueeze(1) ** 2
    noise = torch.stft(torch.randn_like(waves), 320, 80, window=window, return_complex=True)
    return unit_level(torch.istft(noise * envelope, 320, 80, window=window, length=waves.shape[1]))


def _synthetic(like: Tensor) -> Tensor:
    """Hum, beeps, sirens, tunes, bursts and clicks: sounds that the recordings at hand lack."""
    batch, size, device = len(like), like.shape[1], like.device
    seconds = torch.arange(size, device=device) / SAMPLE_RATE
    beats = seconds * uniform(like, -1.5, 2.2).exp() + uniform(like, 0, 1)
    notes = (torch.randn(batch, 40, device=device) * 4).round().gather(1, beats.long()) / 12
    vibrato = torch.sin(seconds * uniform(like, 25, 45)) * sometimes(0.4, uniform(like, 0, 0.04), 0)
    siren = torch.sin(seconds * uniform(like, 1, 20)) * sometimes(0.15, uniform(like, 0, 0.6), 0)
    pitch = 2 ** (uniform(like, 5.5, 10.5) + sometimes(0.7, notes, 0) + vibrato + siren)
    phase = (pitch / SAMPLE_RATE).cumsum(1).frac() * 2 * torch.pi
    slope, tone = uniform(like, 0.3, 3), torch.zeros_like(like)
    for harmonic in range(1, 13):
        tone += (harmonic * phase).sin() * (harmonic * pitch < 7500) * (uniform(like, 0.1, 1) * harmonic**-slope)
    sound = sometimes(0.6, unit_level(tone), channel.coloured_noise(like))
    struck = (-beats.frac() * uniform(like, -1, 4.5).exp()).exp() * (beats.frac() < uniform(like, 0.3, 1.5))
    swelling = (smooth_curves(like, 14, size) * uniform(like, 0, 1.5)).exp()
    return unit_level(sound * sometimes(0.55, struck, sometimes(0.5, swelling, 1)))


class DetectionScenes:
    """Half of the scenes hold speech. All pass through the same random channels."""

    def __init__(self, clips: Sequence[Clip], sounds: Sequence[np.ndarray], scenes: Scenes) -> None:
        self._speech = [(samples, speech_steps(samples)) for samples in (clip.read() for clip in clips)]
        sizes = Counter(clip.corpus for clip in clips)
        # Sad speech is the weakest, so it is drawn more often.
        chances = [
            _SHARES.get(one.corpus, 0.06) / sizes[one.corpus] * (1 + (one.emotion == "sadness")) for one in clips
        ]
        self._chances, self._sounds, self._scenes = np.array(chances) / sum(chances), sounds, scenes

    def attempt(self, network: SpeechDetector, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The network's logits for a new batch, and the truth."""
        talks = (self._talk(index, random) for index in random.choice(len(self._speech), _HALF_BATCH, p=self._chances))
        voices, targets = (torch.from_numpy(np.stack(parts)) for parts in zip(*talks, strict=True))
        voices[:2] = _whispered(voices[:2])
        sounds = unit_level(torch.from_numpy(np.stack([self._sound(random) for _ in range(_HALF_BATCH)])))
        others = torch.cat([_synthetic(sounds[:6]), sounds[6:]])
        others = others + sometimes(0.3, others.roll(1, 0) * from_decibels(uniform(others, -20, 0)), 0)
        behind = sometimes(0.5, unit_level(others), self._scenes.background(voices))
        waves = torch.cat([voices + sometimes(0.55, behind * from_decibels(uniform(voices, -30, -1)), 0), others])
        waves = self._scenes(waves, torch.full((len(waves),), _SCENE), strength=0.8)
        targets = torch.cat([targets, torch.zeros_like(targets)])
        # Recordings begin and end abruptly, with digital silence around them.
        steps, first = torch.arange(_SCENE_STEPS), sometimes(0.4, uniform(targets, 0, 30), 0)
        inside = (steps >= first) & (steps < first + sometimes(0.4, 12 + 55 * uniform(targets, 0, 1) ** 2, 99))
        power = roughen(network.spectrogram(waves * inside.repeat_interleave(STEP, 1)))
        return network.logits(power), targets * inside

    def _talk(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        (samples, steps), speed = self._speech[index], np.exp(random.uniform(-0.2, 0.3))
        spare = len(samples) - speed * _SCENE
        start = random.uniform(spare, 0) if spare < 0 else random.uniform(-0.3 * _SCENE, spare + 0.3 * _SCENE)
        marks = replay(steps, start / STEP + (speed - 1) / 2, speed, _SCENE_STEPS)
        return replay(samples, start, speed, _SCENE) / samples.std(), marks

    def _sound(self, random: np.random.Generator) -> np.ndarray:
        samples = self._sounds[int(random.integers(len(self._sounds)))][:: random.choice([1, 1, 1, -1])]
        return replay(samples, random.uniform(-0.2, 0.6) * len(samples), np.exp(random.normal(0, 0.3)), _SCENE)
