"""The second stage of the emotion model: with the encoder frozen, the capsules learn that plain reading is neutral.

An encoder that is taught this learns instead to call every unfamiliar sentence neutral.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import data
import numpy as np
import torch
from emotion_encoder import Augmenter, class_loss, class_offsets
from scenes import batch_of
from slow_readers import slow_reader
from targets import LABELS, ratings
from torch import Tensor

from vocaps.corpus import Clip
from vocaps.inference.vad import STEP
from vocaps.nets.transfer import HOP, RATING_GAIN, StepNetwork
from vocaps.progress import track

_SLOW_READERS = 900
_UPDATES, _LEARNING_RATE, _KNOWN_CAPSULES_SHARE = 220, 2e-2, 0.25
_PLAIN_SHARE = 0.2
# Fitting under these offsets adds them to the logits. They set how readily each emotion is found on other corpora.
_LEAN = torch.tensor([0.6, 0.0, 0.4, 0.8, 0.7, 1.3, 1.5])
_RIDGE = 1.0


class Encoded(NamedTuple):
    clip: Clip
    states: Tensor
    """(steps, width)."""


@torch.no_grad()
def encode(network: StepNetwork, speech: Sequence[data.Speech], augmenter: Augmenter | None = None) -> list[Encoded]:
    ordered, encoded = sorted(speech, key=lambda one: len(one.samples)), []
    for start in track(range(0, len(ordered), 24), "Encoding", -(-len(ordered) // 24)):
        batch = ordered[start : start + 24]
        waves, lengths = batch_of([one.samples for one in batch], -(-len(batch[-1].samples) // (4 * STEP)) * 4 * STEP)
        if augmenter:
            steps = max(2, len(batch[0].samples) // STEP * 5 // 6)
            power = augmenter(waves, [one.clip.speaker_id for one in batch], steps)
            frames = torch.full((len(batch),), power.shape[2])
        else:
            power, frames = network.spectrogram(waves), lengths // HOP
        states = network.hidden_states(power, frames).half()
        encoded += (Encoded(one.clip, own[: count // 4]) for one, own, count in zip(batch, states, frames, strict=True))
    return encoded


def encode_views(network: StepNetwork, speech: Sequence[data.Speech], augmenter: Augmenter) -> list[Encoded]:
    """Every utterance clean, augmented or both, and some of the plain ones as slow readers too."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    plain = [one for one in speech if one.clip.corpus in data.PLAIN and len(one.samples) > 40 * STEP]
    chosen = (plain[at] for at in random.permutation(len(plain))[:_SLOW_READERS])
    slow = [data.Speech(replace(one.clip, variant="slow"), slow_reader(one.samples, random)) for one in chosen]
    # The largest corpora need no second view.
    large = [one for one in speech if one.clip.corpus in ("crema-d", "javanese", "librispeech")]
    small = [one for one in speech if one.clip.corpus not in ("crema-d", "javanese", "librispeech")]
    return encode(network, small + large[::2] + slow) + encode(network, small[::2] + large[1::2], augmenter)


def fit_capsules(network: StepNetwork, encoded: Sequence[Encoded]) -> None:
    """Briefly, and moving the known capsules little: longer fitting helps only on the training corpora."""
    torch.manual_seed(0)
    random, head, offsets = np.random.default_rng(0), network.head, class_offsets([one.clip for one in encoded])
    priors = {corpus: own * (0.5 if corpus in data.PLAIN else 2) - _LEAN for corpus, own in offsets.items()}
    rates = [_LEARNING_RATE, _LEARNING_RATE * _KNOWN_CAPSULES_SHARE / 10]
    optimiser = torch.optim.Adam([{"params": [head.matrices]}, {"params": head.primary.parameters()}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rates, _UPDATES, pct_start=0.1)
    network.train()
    for indices in random.choice(len(encoded), (_UPDATES, 96), p=_weights(encoded, _PLAIN_SHARE)):
        batch = [encoded[index] for index in indices]
        states = torch.stack([one.states[random.integers(len(one.states), size=16)] for one in batch])
        outputs = network.forward_hidden(states.float(), None)
        targets = torch.from_numpy(np.stack([one.clip.target(LABELS, 0) for one in batch]))
        targets = targets.lerp(torch.stack([offsets[one.clip.corpus] for one in batch]).softmax(1), 0.07)
        class_loss(network, outputs, targets, torch.stack([priors[one.clip.corpus] for one in batch])).backward()
        known = head.matrices.data[:-1].clone()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        head.matrices.data[:-1] = known.lerp(head.matrices.data[:-1], _KNOWN_CAPSULES_SHARE)
    network.eval()


@torch.no_grad()
def fit_ratings(network: StepNetwork, encoded: Sequence[Encoded]) -> None:
    """Ridge regression on each utterance's mean features."""
    features = network.scale(torch.stack([one.states.float().mean(0) for one in encoded])).double()
    wanted = RATING_GAIN * (torch.tensor(np.stack([ratings(one.clip) for one in encoded])).double() - 0.5)
    weights = torch.tensor(_weights(encoded, _PLAIN_SHARE / 2))
    centred = features - weights @ features
    weighted = centred.T * weights
    solution = torch.linalg.solve(weighted @ centred + _RIDGE * torch.eye(len(weighted)), weighted @ wanted)
    network.ratings.weight.copy_(solution.T.unsqueeze(2))
    network.ratings.bias.copy_(weights @ (wanted - features @ solution))


def _weights(encoded: Sequence[Encoded], plain_share: float) -> np.ndarray:
    """The acted emotions count equally, and within each a corpus counts by the square root of its size."""
    clips = [one.clip for one in encoded]
    plain, slow = np.array([(clip.corpus in data.PLAIN, clip.variant == "slow") for clip in clips]).T
    sizes, classes = Counter((clip.corpus, clip.emotion) for clip in clips), [LABELS.index(c.emotion) for c in clips]
    acted = np.array([sizes[clip.corpus, clip.emotion] ** -0.5 for clip in clips]) * ~plain
    acted /= np.bincount(classes, acted)[classes]
    parts = (1 - plain_share, acted), (0.6 * plain_share, plain & ~slow), (0.4 * plain_share, slow)
    return sum(share * part / part.sum() for share, part in parts)
