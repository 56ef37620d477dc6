"""Turning a PyTorch module into an ONNX graph."""

import logging
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn


def trace(
    module: nn.Module,
    example: Tensor,
    input_name: str,
    output_names: Sequence[str],
    *,
    any_length: bool,
    as_inputs: Collection[str] = (),
) -> onnx.ModelProto:
    """The graph of `module` for one clip, whose last axis is free if `any_length`.

    The weights named in `as_inputs` are left out, and become further inputs.
    Guard divisions with `clamp`: the ONNX optimiser takes adding under 1e-8 for adding nothing.
    """
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_shapes=({example.ndim - 1: torch.export.Dim.DYNAMIC},) if any_length else None,
            opset_version=20,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    for name in as_inputs:
        weight = program.model.graph.initializers.pop(name)
        weight.const_value = None
        program.model.graph.inputs.append(weight)
    model = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
        part.ClearField("doc_string")
    return model
