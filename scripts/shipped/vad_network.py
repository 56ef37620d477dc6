"""The speech detector: small enough to run ahead of every model, and independent of the recording's level."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d

from vocaps.nets.spectrogram import Spectrogram

_WIDTH = 80
_LEVEL_REACH = 12
_FLOOR = 1e-5


def add_silence_input(model: onnx.ModelProto) -> None:
    """Let the graph be told of the silent frames before and after its samples, which then cost no spectrogram."""
    graph = model.graph
    at, mel = next((at, node) for at, node in enumerate(graph.node) if node.op_type == "MatMul")
    padded, mel.output[0] = mel.output[0], "sounding"
    graph.node.insert(at + 1, onnx.helper.make_node("Pad", ["sounding", "silent_frames", "", "time_axis"], [padded]))
    graph.initializer.append(onnx.helper.make_tensor("time_axis", onnx.TensorProto.INT64, [1], [2]))
    graph.input.append(onnx.helper.make_tensor_value_info("silent_frames", onnx.TensorProto.INT64, [2]))
    graph.output[0].type.tensor_type.shape.dim[1].dim_param = "steps"
    del graph.value_info[:]


class SpeechDetector(nn.Module):
    """Samples to the probability of speech in each 40 ms. It uses no more than a telephone carries."""

    def __init__(self) -> None:
        super().__init__()
        self.spectrogram = Spectrogram(window=512, hop=320, bands=64, top_hz=3750)
        bands = len(self.spectrogram.filters)
        self.patterns = nn.Sequential(
            nn.Conv2d(1, 16, (5, 4), stride=2, padding=(2, 1)),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=(2, 1), padding=1),
            nn.ReLU(),
            nn.Flatten(1, 2),
            nn.Conv1d(32 * -(-bands // 4), _WIDTH, 1),
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv1d(_WIDTH, _WIDTH, 3, padding=step, dilation=step), nn.ReLU()) for step in (1, 2, 4, 8)
        )
        self.output = nn.Conv1d(_WIDTH, 1, 1)

    def load_graph(self, path: Path) -> None:
        """Take the weights of an exported detector. Its first convolution is the spectrogram."""
        graph = onnx.load(path).graph
        arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
        names = [name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]][1:]
        for parameter, name in zip(self.parameters(), names, strict=True):
            parameter.data.copy_(torch.tensor(arrays[name]))

    def logits(self, power: Tensor) -> Tensor:
        mel = self.spectrogram.mel(power)
        level = max_pool1d(mel.mean(1, keepdim=True), 2 * _LEVEL_REACH + 1, 1, _LEVEL_REACH)
        hidden = self.patterns(((mel / level.clamp(min=1e-20) + _FLOOR).log() / 4 + 1).unsqueeze(1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.output(hidden).squeeze(1)

    def forward(self, samples: Tensor) -> Tensor:
        return self.logits(self.spectrogram(samples)).sigmoid()
