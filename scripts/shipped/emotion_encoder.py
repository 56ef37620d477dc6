"""The first stage of the emotion model: tuning the encoder on the acted corpora."""

from collections import defaultdict
from collections.abc import Sequence

import data
import numpy as np
import torch
from scenes import Scenes
from targets import LABELS, ratings
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import avg_pool1d, cross_entropy, softplus

from vocaps.augment.channel import sometimes, uniform
from vocaps.augment.voice import MAX_STRETCH, random_voice, roughen
from vocaps.corpus import Clip
from vocaps.inference.vad import STEP
from vocaps.nets.heads import Outputs
from vocaps.nets.precision import half_precision
from vocaps.nets.transfer import FRAMES_PER_STEP, StepNetwork

_CLIPS_PER_SPEAKER = 3
_BATCH_STEPS = 2000
_SHARES = {"crema-d": 0.38, "banglaser": 0.17, "ysed": 0.15, "javanese": 0.13, "emodb": 0.12, "indowave": 0.05}
_ABSENT_CLASS_LOGIT = -3.0
_LISTENERS, _SMOOTHING = 0.3, 0.08


def class_offsets(clips: Sequence[Clip]) -> dict[str, Tensor]:
    """Added to the logits in a loss, so that a class that a corpus lacks is not taught as absent from its sound."""
    present = {(clip.corpus, clip.emotion) for clip in clips}
    return {
        corpus: torch.tensor([0 if (corpus, label) in present else _ABSENT_CLASS_LOGIT for label in LABELS]).float()
        for corpus, _ in present
    }


def class_loss(network: StepNetwork, outputs: Outputs, targets: Tensor, offsets: Tensor) -> Tensor:
    """The cross-entropy of each clip, and of each of its steps by itself."""
    each_step = (network.head.logits(outputs.steps) + offsets.unsqueeze(1)).log_softmax(2).mean(1)
    whole = cross_entropy(network.head.logits(outputs.activations) + offsets, targets)
    return whole - 0.3 * (targets * each_step).sum(1).mean()


class Augmenter:
    """Gives speech another room, microphone, timbre, pitch and pace."""

    def __init__(self, network: StepNetwork, scenes: Scenes, speech: Sequence[data.Speech]) -> None:
        self._spectrogram, self._scenes, spectra = network.spectrogram, scenes, defaultdict(list)
        for one in speech:
            if len(spectra[one.clip.speaker_id]) < 12 and len(one.samples) >= 8 * STEP:
                spectra[one.clip.speaker_id].append(self._average_spectrum(one.samples))
        self._timbres = {speaker: torch.stack(own).mean(0) for speaker, own in spectra.items() if own}
        self._ordinary = torch.stack([one for speaker, one in self._timbres.items() if "voices-train" in speaker])

    def __call__(self, waves: Tensor, speakers: Sequence[str], steps: int, strength: float = 1.0) -> Tensor:
        """Power spectrograms of `steps` steps. `waves` must be long enough for the fastest pace."""
        power = self._spectrogram(self._scenes(waves, torch.full((len(waves),), waves.shape[1]), strength))
        # Only the speaker's mean spectrum is replaced, so what an emotion does to it stays.
        own = torch.stack([self._timbres.get(speaker, self._ordinary[0]) for speaker in speakers])
        change = (self._ordinary[torch.randint(len(self._ordinary), (len(waves),))] - own).clamp(-3.5, 3.5)
        power = power * (change * sometimes(0.5 * strength, uniform(own, 0.5, 1), 0)).exp().unsqueeze(2)
        frames = torch.full((len(waves),), power.shape[2])
        return random_voice(roughen(power), frames, 0.18)[0][:, :, : steps * FRAMES_PER_STEP]

    def _average_spectrum(self, samples: np.ndarray) -> Tensor:
        power = self._spectrogram(torch.from_numpy(samples[: 75 * STEP])[None])[0]
        loudness = power.mean(0)
        levels = (power[:, loudness >= loudness.median()] / loudness.mean() + 1e-6).log().mean(1)
        smooth = avg_pool1d(levels[None], 9, 1, 4, count_include_pad=False)[0]
        return smooth - smooth[:100].mean()


class SpeakerContrasts:
    """Batches in which each speaker says several things, in different emotions, through one random channel."""

    def __init__(self, speech: Sequence[data.Speech], augmenter: Augmenter) -> None:
        self._augmenter, self._offsets = augmenter, class_offsets([one.clip for one in speech])
        grouped = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for one in speech:
            grouped[one.clip.corpus][one.clip.speaker][one.clip.emotion].append(one)
        self._speakers = {
            corpus: [list(own.values()) for own in speakers.values() if len(own) >= _CLIPS_PER_SPEAKER]
            for corpus, speakers in grouped.items()
        }

    def loss(self, network: StepNetwork, random: np.random.Generator) -> Tensor:
        steps = int(random.choice([20, 32, 40, 48, 56, 64, 88], p=[0.06, 0.14, 0.2, 0.24, 0.18, 0.12, 0.06]))
        columns = self._draw(_BATCH_STEPS // steps // _CLIPS_PER_SPEAKER, random)
        clips, seed, powers = [takes[0].clip for column in columns for takes in column], random.integers(2**31), []
        for column in columns:
            waves = np.stack([_stretch(takes, int(steps * MAX_STRETCH + 2) * STEP, random) for takes in column])
            with torch.no_grad(), torch.random.fork_rng([]):
                torch.manual_seed(seed)
                powers.append(
                    self._augmenter(torch.from_numpy(waves), [one[0].clip.speaker_id for one in column], steps)
                )
        power = torch.cat(powers)
        targets = torch.from_numpy(np.stack([clip.target(LABELS, _LISTENERS) for clip in clips]))
        wanted = torch.from_numpy(np.stack([ratings(clip) for clip in clips]))
        offsets = torch.stack([self._offsets[clip.corpus] for clip in clips])
        targets = targets.lerp(offsets.softmax(1), _SMOOTHING)

        spliced = steps <= 48 and random.random() < 0.25
        if spliced:  # The emotion changes within the utterance, which is what places changes on a timeline.
            power = power / power.mean((1, 2), keepdim=True) * uniform(power, -1, 1).exp()
            power = torch.cat(power.chunk(_CLIPS_PER_SPEAKER), 2)
        with sdpa_kernel(SDPBackend.MATH), half_precision(power.device):
            states = network.hidden_states(power)
        if spliced:
            states = torch.cat(states.chunk(_CLIPS_PER_SPEAKER, 1))
        outputs = network.forward_hidden(states, None)
        given = torch.stack([outputs.arousal.mean(1), outputs.valence.mean(1)], 1)
        return (
            class_loss(network, outputs, targets, offsets)
            + 0.5 * _contrast(network.head.logits(outputs.activations), targets.argmax(1))
            + 4 * (given - wanted).square().sum(1).mean()
        )

    def _draw(self, count: int, random: np.random.Generator) -> list[list[list[data.Speech]]]:
        """[column][speaker]: that speaker's takes in one emotion, in a random order."""
        rows = []
        for corpus in random.choice(list(_SHARES), count, p=list(_SHARES.values())):
            emotions = self._speakers[corpus][random.integers(len(self._speakers[corpus]))]
            chosen = [emotions[at] for at in random.permutation(len(emotions))[:_CLIPS_PER_SPEAKER]]
            rows.append([[takes[at] for at in random.permutation(len(takes))] for takes in chosen])
        return [list(column) for column in zip(*rows, strict=True)]


def _stretch(takes: Sequence[data.Speech], size: int, random: np.random.Generator) -> np.ndarray:
    """From somewhere in the first take on into the next ones."""
    first = takes[0].samples
    start = random.integers(max(len(first) - size, len(first) // 6) + 1)
    joined = np.concatenate([first[start:], *(take.samples for take in takes[1:4])])
    # Playing backwards keeps the voice and loses the words. Each of YSED's emotions has sentences of its own.
    backwards = random.random() < (0.5 if takes[0].clip.corpus == "ysed" else 0.15)
    return np.resize(joined, size)[:: -1 if backwards else 1]


def _contrast(logits: Tensor, classes: Tensor) -> Tensor:
    """Whatever a voice adds to the logits, two of its clips must differ in the direction of their emotions."""
    shift = len(logits) // _CLIPS_PER_SPEAKER
    difference = logits - logits.roll(shift, 0)
    own, other = (difference.gather(1, which.unsqueeze(1)) for which in (classes, classes.roll(shift)))
    return softplus((other - own) / 2).mean()
