"""The lower layers of a Whisper encoder, for clips of any length rather than 30 s."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, pad, scaled_dot_product_attention

from vocaps.errors import VocapsError

_POSITIONS = 400  # 8 s, which holds the longest utterance when augmentation slows it down.


@dataclass(frozen=True)
class WhisperShape:
    bands: int
    width: int
    heads: int
    hidden: int


class Layer(nn.Module):
    def __init__(self, shape: WhisperShape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.attention_in = nn.Linear(shape.width, 3 * shape.width)
        self.attention_out = nn.Linear(shape.width, shape.width)
        self.feed_in, self.feed_out = nn.Linear(shape.width, shape.hidden), nn.Linear(shape.hidden, shape.width)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        """`hidden` is (batch, time, width); `mask` is (batch, time), False on padding."""
        parts = self.attention_in(self.attention_norm(hidden)).chunk(3, 2)
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = scaled_dot_product_attention(query, key, value, None if mask is None else mask[:, None, None])
        hidden = hidden + self.attention_out(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed_out(gelu(self.feed_in(self.feed_norm(hidden))))


class Stem(nn.Module):
    """Whisper's two convolutions, written as matrix products because those run fast in int8."""

    positions: Tensor

    def __init__(self, shape: WhisperShape) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(3 * shape.bands, shape.width), nn.Linear(3 * shape.width, shape.width)
        self.register_buffer("positions", torch.zeros(_POSITIONS, shape.width))

    def forward(self, mel: Tensor, mask: Tensor | None) -> Tensor:
        """(batch, frames, bands), with an even number of frames, to (batch, frames / 2, width)."""
        padded = pad(mel if mask is None else mel * mask.unsqueeze(2), (0, 0, 1, 1))
        hidden = gelu(self.first(torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], 2)))
        pairs = (hidden if mask is None else hidden * mask.unsqueeze(2)).unflatten(1, (-1, 2)).flatten(2)
        earlier = pad(pairs[:, :, hidden.shape[2] :], (0, 0, 1, -1))
        hidden = gelu(self.second(torch.cat([earlier, pairs], 2)))
        return hidden + self.positions[torch.arange(hidden.shape[1], device=mel.device)]


@contextmanager
def _loading(name: str) -> Iterator[Any]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise VocapsError(f"cannot load the encoder {name}: {str(error).splitlines()[0]}") from error


def configuration(name: str) -> Any:
    """The `transformers.WhisperConfig` of a hub name or a folder."""
    if (Path(name).is_absolute() or name.startswith(".")) and not Path(name).is_dir():
        raise VocapsError(f"cannot load the encoder {name}: there is no such folder")
    with _loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name)
    if config.model_type != "whisper":
        raise VocapsError(f"the encoder {name} is not a Whisper model")
    return config


@lru_cache(maxsize=1)
def pretrained(name: str, layers: int) -> tuple[WhisperShape, dict[str, Tensor], list[dict[str, Tensor]]]:
    """The shape, and the weights of the `Stem` and of each `Layer`."""
    config = configuration(name)
    config.update({"encoder_layers": layers, "decoder_layers": 0})
    with _loading(name) as transformers:
        model, report = transformers.WhisperModel.from_pretrained(
            name, config=config, dtype=torch.float32, output_loading_info=True
        )
    if any(key.startswith("encoder.") for key in report["missing_keys"]):
        raise VocapsError(f"{name} lacks some of the encoder's weights")
    shape = WhisperShape(config.num_mel_bins, config.d_model, config.encoder_attention_heads, config.encoder_ffn_dim)
    source = model.encoder.state_dict()
    stem = {"positions": source["embed_positions.weight"][:_POSITIONS]}
    for ours, theirs in (("first", "conv1"), ("second", "conv2")):
        stem[f"{ours}.weight"] = source[f"{theirs}.weight"].transpose(1, 2).flatten(1)
        stem[f"{ours}.bias"] = source[f"{theirs}.bias"]
    return shape, stem, [_layer_weights(layer.state_dict()) for layer in model.encoder.layers]


def _layer_weights(source: dict[str, Tensor]) -> dict[str, Tensor]:
    source["self_attn.k_proj.bias"] = torch.zeros_like(source["self_attn.q_proj.bias"])
    names = {
        "attention_norm": ["self_attn_layer_norm"],
        "attention_in": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
        "attention_out": ["self_attn.out_proj"],
        "feed_norm": ["final_layer_norm"],
        "feed_in": ["fc1"],
        "feed_out": ["fc2"],
    }
    return {
        f"{ours}.{kind}": torch.cat([source[f"{name}.{kind}"] for name in theirs])
        for ours, theirs in names.items()
        for kind in ("weight", "bias")
    }
