"""Gradient descent on waveforms: every layer learns, from two freshly augmented views of each example."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from vocaps.inference.vad import STEP
from vocaps.nets.heads import Outputs
from vocaps.nets.spectrogram import time_mask
from vocaps.nets.transfer import FRAMES_PER_STEP, StepNetwork
from vocaps.training.dataset import Dataset
from vocaps.training.encoder_cache import spectrograms
from vocaps.training.examples import ArrayCache, Example
from vocaps.training.fitting.descent import Batch, descend, scale_hidden_states, scaling_batches
from vocaps.training.fitting.options import FitOptions, FitResult
from vocaps.training.losses import sequence_loss

_CROP_STEPS = (30, 110)
_SPLICE_STEPS = (20, 66)
_JITTER_SAMPLES = 2 * STEP


def fit_waveforms(network: StepNetwork, data: Dataset, options: FitOptions) -> FitResult:
    arrays, augment, config = ArrayCache(), options.recipe.augment, options.recipe.loss
    by_speaker: dict[tuple[str, str | None], list[Example]] = defaultdict(list)
    for example in data.train:
        by_speaker[example.clip.corpus, example.clip.speaker_id].append(example)

    def clean(network: StepNetwork, batch: Batch) -> tuple[Tensor, Tensor]:
        power, frames = spectrograms(network, [arrays[example.path] for example in batch])
        return network.hidden_states(power, frames), frames // FRAMES_PER_STEP

    def forward(network: StepNetwork, batch: Batch) -> Outputs:
        return network.forward_hidden(*clean(network, batch))

    def loss(batch: Batch, random: np.random.Generator, _: float) -> Tensor:
        # Cropping to a random length keeps a corpus's typical length from telling its label.
        size = int(random.integers(*_CROP_STEPS)) * STEP
        waves = [_crop(arrays[example.path], size, augment.backwards, random) for example in batch]
        endings, first_shares = list(batch), [1.0] * len(batch)
        if random.random() < augment.spliced:
            for index, example in enumerate(batch):
                others = by_speaker[example.clip.corpus, example.clip.speaker_id]
                endings[index] = others[random.integers(len(others))]
                pair = arrays[example.path], arrays[endings[index].path]
                waves[index], first_shares[index] = _splice(pair, augment.backwards, random)

        with torch.no_grad():
            power, frames = spectrograms(network, [_jitter(wave, random) for wave in waves * 2], augment)
        outputs, steps = network.forward_spectrogram(power, frames), frames // FRAMES_PER_STEP
        joins = torch.tensor(first_shares * 2, device=data.device) * steps
        before, after = (data.targets(side, config).repeat(2, 1).unsqueeze(1) for side in (batch, endings))
        targets = torch.where(time_mask(joins, power.shape[2] // FRAMES_PER_STEP).unsqueeze(2), before, after)
        logits = network.head.logits(outputs.activations)
        consensus = logits.detach().softmax(1).unflatten(0, (2, -1)).mean(0).repeat(2, 1)
        priors = data.priors(batch).repeat(2, 1)
        supervised = sequence_loss(network.head, outputs, targets, priors, steps, config.step_loss)
        return supervised + config.agreement * cross_entropy(logits, consensus)

    if options.from_scratch:
        scale_hidden_states(network, (clean(network, batch) for batch in scaling_batches(data, options)))
    return descend(network, data, options, loss, forward)


def _crop(samples: np.ndarray, size: int, backwards: float, random: np.random.Generator) -> np.ndarray:
    start = random.integers(max(1, len(samples) - size + 1))
    return samples[start : start + size][:: -1 if random.random() < backwards else 1]


def _splice(pair: Sequence[np.ndarray], backwards: float, random: np.random.Generator) -> tuple[np.ndarray, float]:
    """A crop of each, joined and partly levelled, and the first one's share of the whole."""
    first, second = (_crop(one, int(random.integers(*_SPLICE_STEPS)) * STEP, backwards, random) for one in pair)
    second = second * np.float32(((first.std() + 1e-6) / (second.std() + 1e-6)) ** random.random())
    return np.concatenate([first, second]), len(first) / (len(first) + len(second))


def _jitter(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The speech detector's edges move a little from one copy of a recording to the next."""
    start, cut = random.integers(min(_JITTER_SAMPLES, len(samples) // 8), size=2)
    return samples[start : start + (len(samples) - start - cut) // STEP * STEP]
