"""The transfer networks: a spectrogram and Whisper's lower layers, under one of two kinds of head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, layer_norm

from vocaps.nets.heads import Head, Outputs, SequenceCapsules
from vocaps.nets.precision import half_precision
from vocaps.nets.prototypes import LinearRating, PooledLinear, PrototypeCapsules, SolvedHead, whole_window
from vocaps.nets.spectrogram import Spectrogram, time_mask
from vocaps.nets.whisper import Layer, Stem, WhisperShape

HOP = 160
FRAMES_PER_STEP = 4
RATING_GAIN = 8  # Ratings span less than logits do, and this lets one learning rate suit both.

_DEVIATION_WEIGHT = 0.63  # A layer's deviation over time says less about the emotion than its mean does.
_LEVEL = 0.02  # The mean mel power of speech at about -23 dBFS, which Whisper is used to.


@dataclass(frozen=True)
class TransferSettings:
    encoder: str
    """A Whisper model's hub name or folder."""
    lower_layers: int
    """Layers that run at Whisper's 50 steps a second."""
    taps: int
    """How many of the topmost layers the head reads."""
    head: Literal["capsules", "prototypes", "linear"] = "capsules"
    capsules: int = 8
    """Primary capsules per step, for the head "capsules"."""
    prototypes: int = 0
    """Remembered clips, for the head "prototypes". A recipe gives the most that it may keep."""
    upper_layers: int = 0
    """Further layers, which run at half that rate for half the cost."""
    ratings: bool = False
    """Whether the head "capsules" comes with arousal and valence."""
    dropout: float = 0.1
    floor: float = 1e-5
    """Mel power this far under the clip's mean is not heard."""
    solved_ratings: Sequence[str] = ()
    """The ratings that come with the heads "prototypes" and "linear". Training takes them from the corpus."""
    sharpness: float = 2.0
    """How fast the likeness to a prototype falls with the cosine."""
    routed: bool = True
    """Whether the head "prototypes" routes its votes, or only averages them."""


class Encoder(nn.Module):
    def __init__(self, layers: int, shape: WhisperShape) -> None:
        super().__init__()
        self.stem = Stem(shape)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(layers))

    def freeze(self, layers: int) -> None:
        """Stop the stem and the lowest `layers` from learning."""
        self.stem.requires_grad_(False)
        self.layers[:layers].requires_grad_(False)


class TransferNetwork(nn.Module, ABC):
    """In a batch, `frames` and `steps` give each clip's own length, and padding changes no result."""

    head: Head
    tap_means: Tensor
    tap_deviations: Tensor

    def __init__(self, settings: TransferSettings, shape: WhisperShape, scaled: tuple[int, ...]) -> None:
        super().__init__()
        self.settings, self.shape = settings, shape
        self.spectrogram = Spectrogram(window=400, hop=HOP, bands=shape.bands)
        self.encoder = Encoder(settings.lower_layers + settings.upper_layers, shape)
        self.register_buffer("tap_means", torch.zeros(scaled))
        self.register_buffer("tap_deviations", torch.ones(scaled))

    def forward(self, samples: Tensor) -> Outputs:
        """`samples` is (batch, a multiple of 640), with no padding."""
        return self.forward_spectrogram(self.spectrogram(samples))

    def forward_spectrogram(self, power: Tensor, frames: Tensor | None = None) -> Outputs:
        states = self.hidden_states(power, frames)
        return self.forward_hidden(states, None if frames is None else frames // FRAMES_PER_STEP)

    def forward_hidden(self, states: Tensor, steps: Tensor | None) -> Outputs:
        mask = torch.ones_like(states[:, :, 0]) if steps is None else time_mask(steps, states.shape[1]).float()
        embedding = torch.cat(_mean_and_deviation(states, whole_window(mask)), 2)[:, 0]
        return self._classify(states, mask)._replace(embedding=embedding)

    def hidden_states(self, power: Tensor, frames: Tensor | None = None) -> Tensor:
        """The topmost layers' outputs at every 40 ms, side by side: (batch, steps, layers * width)."""
        mel = self.log_mel(power, frames)
        mask, lower = None if frames is None else time_mask(frames, mel.shape[1]), self.settings.lower_layers
        with half_precision(mel.device, frames is not None):
            hidden = self.encoder.stem(mel, mask)
            states = [_halved(hidden)]
            for layer in self.encoder.layers[:lower]:
                hidden = layer(hidden, None if mask is None else mask[:, ::2])
                states.append(_halved(hidden))
            for layer in self.encoder.layers[lower:]:
                states.append(layer(states[-1], None if mask is None else mask[:, ::FRAMES_PER_STEP]))
        return torch.cat([layer_norm(state.float(), state.shape[2:]) for state in states[-self.settings.taps :]], 2)

    @abstractmethod
    def _classify(self, states: Tensor, mask: Tensor) -> Outputs:
        """`mask` is (batch, steps): 1 on a clip's own steps and 0 on its padding."""

    def scale(self, features: Tensor) -> Tensor:
        return (features - self.tap_means) / self.tap_deviations

    def fit_scaling(self, features: Tensor) -> None:
        deviations, means = torch.std_mean(features, 0)
        self.tap_means.copy_(means)
        self.tap_deviations.copy_(deviations.clamp(min=0.1 * deviations.median().item() + 1e-6))

    def log_mel(self, power: Tensor, frames: Tensor | None) -> Tensor:
        """Whisper's input, (batch, frames, bands), at a fixed level whatever the recording's."""
        mel = self.spectrogram.mel(power)
        if frames is None:
            level = mel.mean((1, 2), keepdim=True)
        else:
            level = ((mel.mean(1) * time_mask(frames, mel.shape[2])).sum(1) / frames)[:, None, None]
        return (((mel / level.clamp(min=1e-20) + self.settings.floor) * _LEVEL).log10() / 4 + 1).transpose(1, 2)


class StepNetwork(TransferNetwork):
    """Capsules at every 40 ms, which learn by gradient descent, so that the encoder can learn with them."""

    def __init__(self, settings: TransferSettings, shape: WhisperShape, classes: int) -> None:
        super().__init__(settings, shape, (settings.taps * shape.width,))
        self.head = SequenceCapsules(len(self.tap_means), classes, settings.capsules)
        self.ratings = nn.Conv1d(len(self.tap_means), 2, 1) if settings.ratings else None

    def _classify(self, states: Tensor, mask: Tensor) -> Outputs:
        features = self.scale(states)
        if self.training:
            # Dropping a feature for a whole clip regularises more than for single steps, and is cheaper.
            features = features * dropout(torch.ones_like(features[:, :1]), self.settings.dropout)
        outputs = self.head(features, mask / mask.sum(1, keepdim=True))
        if self.ratings is None:
            return outputs
        arousal, valence = (0.5 + self.ratings(features.transpose(1, 2)) / RATING_GAIN).unbind(1)
        return outputs._replace(arousal=arousal, valence=valence)


class SummaryNetwork(TransferNetwork):
    """A head that is solved for, on each layer's mean and deviation over windows of time."""

    head: SolvedHead

    def __init__(self, settings: TransferSettings, shape: WhisperShape, classes: int) -> None:
        taps, width = settings.taps, 2 * shape.width
        super().__init__(settings, shape, (taps, width))
        linear = settings.head == "linear"
        self.head = (
            PooledLinear(taps, width, classes)
            if linear
            else PrototypeCapsules(taps, width, classes, settings.prototypes, settings.sharpness, settings.routed)
        )
        self.ratings = {name: LinearRating(taps, width) for name in settings.solved_ratings}
        for name, rating in self.ratings.items():
            self.add_module(name, rating)

    def _classify(self, states: Tensor, mask: Tensor) -> Outputs:
        summaries, windows = (
            self.scale(self.summarise(states, self.head.windows(mask))),
            self.head.window_of_steps(mask),
        )
        ratings = {name: rating.rate(summaries)[:, windows] for name, rating in self.ratings.items()}
        return self.head(summaries, mask)._replace(**ratings)

    def fit_scaling(self, features: Tensor) -> None:
        super().fit_scaling(features)
        self.tap_deviations[:, self.shape.width :] /= _DEVIATION_WEIGHT

    def summarise(self, states: Tensor, windows: Tensor) -> Tensor:
        """`windows` is (batch, windows, steps), each summing to 1. Gives (batch, windows, layers, 2 * width)."""
        return torch.cat(
            [part.unflatten(2, (self.settings.taps, -1)) for part in _mean_and_deviation(states, windows)], 3
        )


def _mean_and_deviation(states: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    means = windows @ states
    return means, (windows @ (states * states) - means * means).clamp(min=1e-6).sqrt()


def _halved(hidden: Tensor) -> Tensor:
    return hidden.unflatten(1, (-1, 2)).mean(2)


def transfer_network(settings: TransferSettings, shape: WhisperShape, classes: int) -> TransferNetwork:
    return (StepNetwork if settings.head == "capsules" else SummaryNetwork)(settings, shape, classes)
