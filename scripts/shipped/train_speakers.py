"""Train the speaker network that ships in the package.

python scripts/shipped/train_speakers.py CORPORA

It learns to name the training speakers under an additive-margin softmax. Its last layer is then replaced by a linear
discriminant that gives extra weight to how emotions move one person's voice.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import command
import data
import numpy as np
import onnxscript.optimizer
import scipy.linalg
import torch
from speaker_network import BANDS, FEATURES, WIDTH, SpeakerNetwork
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, cross_entropy, normalize, one_hot

from vocaps.augment.channel import smooth_curves, sometimes, uniform
from vocaps.corpus import Clip
from vocaps.files import atomic_write
from vocaps.training.graph import trace
from vocaps.training.loop import Objective, Schedule, fit

SCHEDULE, STEPS_PER_EPOCH = Schedule(10, 96, 4e-3, weight_decay=0.1), 500
_WARPS = (1.0, 0.9, 1.11)  # A stretched spectrum is another person, which triples the speakers.
_SCALE, _MARGIN = 24.0, 0.15
_EMOTION_WEIGHT, _SHRINKAGE = 1.0, 0.3

Spectra = Sequence[tuple[Clip, Tensor]]
"""Each utterance's clip and its power spectrogram, shaped (frames, bins)."""


class SpeakerClassifier(nn.Module):
    def __init__(self, spectra: Spectra, network: SpeakerNetwork) -> None:
        super().__init__()
        speakers = defaultdict(list)
        for clip, power in spectra:
            speakers[clip.corpus in data.ACTED, clip.speaker_id].append(power)
        self._speech, self._acted = list(speakers.values()), torch.tensor([acted for acted, _ in speakers])
        chances = np.array([min(sum(map(len, own)), 7500) ** 0.6 for own in self._speech]) * (1 + self._acted.numpy())
        self._chances, bins = chances / chances.sum(), np.arange(network.spectrogram.filters.shape[1])
        warped = [
            [np.interp(bins * warp, bins, band, right=0) for band in network.spectrogram.filters] for warp in _WARPS
        ]
        self._filters = torch.tensor(np.array(warped)).transpose(1, 2).bfloat16()
        self.network = network
        self.embed = nn.Sequential(nn.BatchNorm1d(FEATURES), nn.Linear(FEATURES, 128))
        self.centres = nn.Parameter(0.01 * torch.randn(len(_WARPS) * len(speakers), 128))

    def loss(self, random: np.random.Generator) -> Tensor:
        size, count = 2 * int(random.integers(20, 50)), SCHEDULE.batch_size
        speakers = random.choice(len(self._speech), count, p=self._chances)
        power = torch.stack([_crop(self._speech[speaker], size, random) for speaker in speakers])
        mel = (power.view(len(_WARPS), -1, power.shape[2]) @ self._filters).view(count, size, -1).transpose(1, 2)
        pooled = self.network.features(_degraded(mel.float(), self._acted[speakers]))[..., :FEATURES].mean(1)
        cosines = (normalize(self.embed(pooled)).bfloat16() @ normalize(self.centres).bfloat16().T).float()
        truth = torch.tensor(speakers) * len(_WARPS) + torch.arange(count) * len(_WARPS) // count
        return cross_entropy(_SCALE * (cosines - _MARGIN * one_hot(truth, len(self.centres))), truth)


def _crop(utterances: Sequence[Tensor], size: int, random: np.random.Generator) -> Tensor:
    power = utterances[random.integers(len(utterances))]
    return power[(random.integers(max(1, len(power) - size + 1)) + torch.arange(size)) % len(power)]


def _degraded(mel: Tensor, acted: Tensor) -> Tensor:
    """Echo, noise, another microphone and a narrow band, made on the mel spectrum, where they cost little."""
    mel, frames = mel / mel.mean((1, 2), keepdim=True), torch.arange(mel.shape[2])
    # Without its harmonics, a voice must be known by more than its pitch, which emotion changes most.
    mel = sometimes(0.2, avg_pool1d(mel.transpose(1, 2), 9, 1, 4).transpose(1, 2), mel)
    lags, flutter = frames - frames.unsqueeze(1), torch.empty_like(mel).exponential_().sqrt()
    echo = mel @ ((lags > 0) * uniform(mel, 0.45, 0.85) ** lags.clamp(min=0))
    noise = (1.2 * smooth_curves(mel, 6, BANDS) - torch.linspace(0, 1, BANDS) * uniform(mel, 0, 5)[:, 0]).exp()
    noise = (noise / noise.mean(1, keepdim=True)).unsqueeze(2) * 10 ** (-uniform(mel, 8, 35) / 10)
    mel = mel + flutter * (sometimes(0.3, uniform(mel, 0, 0.5), 0) * echo + sometimes(0.55, noise, 0))
    # People at home each have their own microphone, which would give them away. Actors share one.
    spread = torch.where(acted, 0.5, 1.4).unsqueeze(1) * uniform(mel, 0, 1)[:, 0]
    narrow = (torch.arange(BANDS) < uniform(mel, 70, 85)[:, 0]).unsqueeze(2) + 1e-4
    return mel * (spread * smooth_curves(mel, 9, BANDS)).exp().unsqueeze(2) * sometimes(0.12, narrow, 1)


@torch.no_grad()
def pooled_features(network: SpeakerNetwork, spectra: Spectra) -> np.ndarray:
    mels = (network.spectrogram.mel(power.T.float()[None]) for _, power in spectra)
    return torch.cat([network.features(mel).mean(1) for mel in mels]).double().numpy()


def fit_projection(network: SpeakerNetwork, clips: Sequence[Clip], features: np.ndarray) -> None:
    deviations = features.std(0) + 0.05 * np.median(features.std(0))
    speakers, emotions = defaultdict(list), defaultdict(list)
    for clip, row in zip(clips, features / deviations, strict=True):
        speakers[clip.speaker_id].append(row)
        emotions[clip.speaker_id, clip.emotion].append(row)
    means = {speaker: np.mean(rows, 0) for speaker, rows in speakers.items()}
    residuals = np.concatenate([rows - means[speaker] for speaker, rows in speakers.items() if len(rows) > 1])
    shifts = [np.mean(rows, 0) - means[one] for (one, _), rows in emotions.items() if len(rows) < len(speakers[one])]
    within = np.cov(residuals.T) + _EMOTION_WEIGHT * np.cov(np.transpose(shifts))
    within += _SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    centres = np.array(list(means.values()))
    axes = scipy.linalg.eigh(np.cov(centres.T), within)[1][:, -WIDTH:]
    network.project.weight.data.copy_(torch.tensor(axes.T / deviations))
    network.project.bias.data.copy_(torch.tensor(-centres.mean(0) @ axes))


def main() -> None:
    arguments = command.arguments(__doc__, "speakers.onnx")
    torch.manual_seed(0)
    network = SpeakerNetwork()
    train, validation = (
        [
            (one.clip, network.spectrogram(torch.from_numpy(one.samples)[None])[0].T.bfloat16().contiguous())
            for one in data.utterances(side)
        ]
        for side in data.split(data.training_clips(arguments.corpora))
    )
    validation = [one for one in validation if one[0].corpus in data.ACTED][::3]

    def losses(classifier: SpeakerClassifier, random: np.random.Generator, _: float) -> Iterator[Tensor]:
        return (classifier.loss(random) for _ in range(STEPS_PER_EPOCH))

    def validate(classifier: SpeakerClassifier) -> tuple[float, float]:
        """How far, and how often, the nearest utterance in another emotion is the same unseen speaker's."""
        features = torch.tensor(pooled_features(classifier.network, validation)[:, :FEATURES]).float()
        vectors = normalize(classifier.embed(features))
        speakers, emotions = (
            np.array([getattr(clip, name) for clip, _ in validation]) for name in ("speaker_id", "emotion")
        )
        cosines, nearest = (vectors @ vectors.T - 9 * torch.tensor(emotions == emotions[:, None])).max(1)
        return 1 - cosines.mean().item(), float(np.mean(speakers[nearest] == speakers))

    objective = Objective(STEPS_PER_EPOCH, losses, validate)
    fit(SpeakerClassifier(train, network), objective, SCHEDULE, 0, arguments.work / "speakers.pt")
    fit_projection(network, [clip for clip, _ in train], pooled_features(network, train))
    graph = trace(network, torch.ones(1, 64_000), "samples", ["voices"], any_length=True)
    with atomic_write(arguments.out) as file:
        file.write(onnxscript.optimizer.optimize(graph).SerializeToString())


if __name__ == "__main__":
    main()
