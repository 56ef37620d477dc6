"""From a trained network to the graph in a model file, and back."""

import copy
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxscript.optimizer
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from vocaps.cache import digest
from vocaps.inference.modelfile import ACTIVATIONS_OUTPUT, ModelInfo
from vocaps.inference.vad import STEP
from vocaps.nets.grid import GridNetwork, GridSettings
from vocaps.nets.transfer import TransferNetwork, TransferSettings, transfer_network
from vocaps.nets.whisper import WhisperShape
from vocaps.training.graph import trace
from vocaps.training.quantise import quantised, use_int8_products

Network = GridNetwork | TransferNetwork

_PREFIX = "network."
# Deeper layers put values 30 times the usual on a few steps, which would leave the others no precision.
_EVEN_LAYERS = 6
_templates: dict[str, onnx.ModelProto] = {}


class _Outputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, given: Tensor) -> tuple[Tensor, ...]:
        return tuple(output for output in self.network(given) if output is not None)


def describe(network: Network) -> dict[str, Any]:
    """What `restore` needs to build the network again."""
    if isinstance(network, GridNetwork):
        return {"settings": asdict(network.settings)}
    # A folder's whole path would say where the user keeps their files.
    name = network.settings.encoder
    settings = replace(network.settings, encoder=Path(name).name if Path(name).is_absolute() else name)
    return {"settings": asdict(settings), "shape": asdict(network.shape)}


def export(network: Network) -> onnx.ModelProto:
    """The network's graph. A transfer network's large matrices are int8; the papers' stay float32."""
    weights = {_PREFIX + name: value.cpu() for name, value in _weights(network).items()}
    # Tracing takes seconds, and every fold of a cross-validation has the same graph.
    key = digest(describe(network), [(name, value.shape) for name, value in weights.items()])
    if key not in _templates:
        _templates.clear()
        _templates[key] = _template(network)
    model, matrices = copy.deepcopy(_templates[key]), _int8_matrices(network)
    for name, value in weights.items():
        for part, stored in (quantised(name, value) if name in matrices else {name: value}).items():
            model.graph.initializer.append(numpy_helper.from_array(stored.contiguous().numpy(), part))
    return model


def restore(content: bytes, info: ModelInfo) -> Network:
    """The network in a model file, to go on training."""
    settings, classes = info.network["settings"], len(info.labels)
    arrays = {
        tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load_model_from_string(content).graph.initializer
    }
    network: Network
    if "shape" in info.network:
        known = {one.name: settings[one.name] for one in fields(TransferSettings) if one.name in settings}
        network = transfer_network(TransferSettings(**known), WhisperShape(**info.network["shape"]), classes)
    else:
        network = GridNetwork(GridSettings(**settings), len(arrays[f"{_PREFIX}row_means"]), classes)

    def stored(name: str) -> np.ndarray:
        return arrays[name] if name in arrays else (arrays[f"{name}_quantized"] * arrays[f"{name}_scale"]).T

    network.load_state_dict({name: torch.tensor(stored(_PREFIX + name)) for name in _weights(network)}, strict=False)
    return network.eval()


def _weights(network: Network) -> dict[str, Tensor]:
    """Without batch normalisation's step counter and a head of no classes, which the graph has no use for."""
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point() and value.numel()}


def _int8_matrices(network: Network) -> set[str]:
    layers = network.named_modules() if isinstance(network, TransferNetwork) else ()
    return {f"{_PREFIX}{name}.weight" for name, module in layers if isinstance(module, nn.Linear)}


def _template(network: Network) -> onnx.ModelProto:
    """The graph without its weights."""
    if next(network.parameters()).is_cuda:
        network = copy.deepcopy(network).cpu()
    if isinstance(network, GridNetwork):
        name, example = "image", torch.ones(1, len(network.row_means), len(network.row_means))
    else:
        name, example = "samples", torch.ones(1, 50 * STEP)
    outputs = [field for field, value in network.eval()(example)._asdict().items() if value is not None]
    outputs[0] = ACTIVATIONS_OUTPUT
    # As inputs, the weights are not constants to the optimiser, so each keeps its name and its layout.
    weights = [_PREFIX + name for name in _weights(network)]
    model = trace(_Outputs(network), example, name, outputs, any_length=name == "samples", as_inputs=weights)
    model = onnxscript.optimizer.optimize(model)
    del model.graph.input[1:]
    del model.graph.value_info[:]
    depth = len(network.encoder.layers) if isinstance(network, TransferNetwork) else 0
    uneven = {f"{_PREFIX}encoder.layers.{layer}.feed_out.weight" for layer in range(_EVEN_LAYERS, depth)}
    use_int8_products(model.graph, _int8_matrices(network), uneven)
    return model
