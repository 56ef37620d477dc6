"""The two papers' networks, which read a clip as a square image."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, max_pool2d, pad

from vocaps.nets.heads import GridCapsules, GridDense, Outputs
from vocaps.nets.precision import half_precision

_PRIMARY_SIZE = 8
_SCALED_LIMIT = 5.0  # Bandwidths and spectral moments have tails that would drown the other rows.
_CLIPS_PER_PASS = 2
_UNEVEN_SHARE = 0.2


@dataclass(frozen=True)
class GridSettings:
    paper: Literal["trinh-van", "sukanya"]
    first_dropout: float
    """The share of the first layer's channels that a batch goes without."""
    head: Literal["capsules", "dense"] = "capsules"
    batch_norm: bool = False
    """Whether layers 2 to 5 are normalised, with no parameters. In use, that only rescales their kernels."""


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2)
    nn.init.kaiming_uniform_(layer.weight, a=1.0)
    if kernel == stride:
        # Kernels that do not overlap start close to an average. Random ones alias the harmonics into noise.
        layer.weight.data = layer.weight.data.mean((2, 3), keepdim=True) + _UNEVEN_SHARE * layer.weight.data
    return layer


def _same(maps: Tensor) -> Tensor:
    """What a 2 x 2 kernel at stride 2 needs to cover maps of odd size."""
    return pad(maps, (0, 1, 0, 1)) if maps.shape[2] % 2 else maps


class GridNetwork(nn.Module):
    """Row scaling, convolutions, primary capsules and emotion capsules."""

    row_means: Tensor
    row_deviations: Tensor

    def __init__(self, settings: GridSettings, size: int, classes: int) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("row_means", torch.zeros(size, 1))
        self.register_buffer("row_deviations", torch.ones(size, 1))
        if settings.paper == "trinh-van":
            layers = [(1, 64, 3, 2), (64, 16, 2, 2), *[(16, 16, 2, 2)] * 3, (16, 32 * _PRIMARY_SIZE, 9, 2)]
        else:
            layers = [(1, 32, 9, 2), (32, 8 * _PRIMARY_SIZE, 9, 4)]
        self.convolutions = nn.ModuleList(_convolution(*layer) for layer in layers)
        """The last gives the primary capsules."""
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(outputs, affine=False) if settings.batch_norm else nn.Identity()
            for _, outputs, *_ in layers[1:-1]
        )
        # Pooled ReLUs are all positive, which drives every primary capsule to full length and stalls learning.
        self.centre = nn.BatchNorm2d(layers[-1][0], affine=False) if len(layers) > 2 else nn.Identity()
        side = size
        for *_, stride in layers:
            side = -(-side // stride)
        per_moment = side * layers[-1][1] // _PRIMARY_SIZE
        self.head: GridCapsules | GridDense
        if settings.head == "dense":
            self.head = GridDense(side * per_moment * _PRIMARY_SIZE, classes)
        else:
            self.head = GridCapsules(side, per_moment, _PRIMARY_SIZE, classes, settings.paper == "sukanya")

    @property
    def encoder(self) -> nn.Module:
        """The layers under the primary capsules."""
        return self.convolutions[:-1]

    def forward(self, images: Tensor) -> Outputs:
        """`images` is (batch, rows, frames)."""
        scaled = ((images - self.row_means) / self.row_deviations).clamp(-_SCALED_LIMIT, _SCALED_LIMIT)
        with half_precision(images.device, self.training):
            # With the channel last in memory, the convolutions need no reordering between them.
            maps = self._first_two_layers(scaled.unsqueeze(3).permute(0, 3, 1, 2))
            if later := self.convolutions[2:]:
                maps = self.norms[0](maps).relu()
                for layer, norm in zip(later[:-1], self.norms[1:], strict=True):
                    maps = max_pool2d(pad(norm(layer(_same(maps))).relu(), (0, 1, 0, 1)), 2, 1)
                maps = later[-1](self.centre(maps))
        return self.head(maps.float())

    def _first_two_layers(self, images: Tensor) -> Tensor:
        """The first maps hold most of the work, so channels that are dropped are never computed."""
        first, second = (layer for layer in self.convolutions[:2] if isinstance(layer, nn.Conv2d))
        if not self.training:
            return second(first(images).relu())
        count = round(first.out_channels * (1 - self.settings.first_dropout))
        kept = torch.randperm(first.out_channels, device=images.device)[:count]
        assert first.bias is not None
        kernels, biases, mixers = (
            first.weight[kept],
            first.bias[kept],
            second.weight[:, kept] * (first.out_channels / count),
        )

        def through(part: Tensor) -> Tensor:
            maps = conv2d(part, kernels, biases, first.stride, first.padding).relu_()
            return conv2d(maps, mixers, second.bias, second.stride, second.padding)

        # Only a few clips' maps fit in a processor's cache.
        return torch.cat([through(part) for part in images.split(len(images) if images.is_cuda else _CLIPS_PER_PASS)])
