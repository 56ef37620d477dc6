"""Int8 matrix products in an ONNX graph.

ONNX Runtime's quantiser writes these same nodes, but it works column by column in Python and cannot
refill a graph, which a cross-validation would pay for twice a fold.
"""

import copy

import onnx
import torch
from onnx.helper import make_node
from torch import Tensor

_LARGEST = 64  # Seven-bit weights cannot saturate the 16-bit sums of processors without VNNI.


def quantised(name: str, matrix: Tensor) -> dict[str, Tensor]:
    """What a graph stores in place of the weight of an `nn.Linear`."""
    scales = (matrix.abs().amax(1) / _LARGEST).clamp(min=1e-30)
    return {
        f"{name}_quantized": (matrix / scales.unsqueeze(1)).round().to(torch.int8).T,
        f"{name}_scale": scales,
        f"{name}_zero_point": torch.zeros_like(scales, dtype=torch.int8),
    }


def use_int8_products(graph: onnx.GraphProto, matrices: set[str], by_step: set[str]) -> None:
    """Make the graph read each of `matrices` in the form that `quantised` gives.

    What a matrix multiplies is rounded to one scale for the clip or, for those in `by_step`, one for each step.
    """
    transposed = {node.output[0]: node.input[0] for node in graph.node if matrices.intersection(node.input)}
    nodes = []
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in transposed:
            matrix = transposed[node.input[1]]
            nodes += (_product_by_step if matrix in by_step else _product)(node.input[0], matrix, node.output[0])
        elif node.output[0] not in transposed:
            nodes.append(copy.deepcopy(node))
    del graph.node[:]
    graph.node.extend(nodes)


def _product(given: str, matrix: str, result: str) -> list[onnx.NodeProto]:
    integers, scale, zero, sums, floats, scales = (f"{result}_{part}" for part in "isznfk")
    return [
        make_node("DynamicQuantizeLinear", [given], [integers, scale, zero]),
        make_node("MatMulInteger", [integers, f"{matrix}_quantized", zero, f"{matrix}_zero_point"], [sums]),
        make_node("Cast", [sums], [floats], to=onnx.TensorProto.FLOAT),
        make_node("Mul", [scale, f"{matrix}_scale"], [scales]),
        make_node("Mul", [floats, scales], [result]),
    ]


def _product_by_step(given: str, matrix: str, result: str) -> list[onnx.NodeProto]:
    """`given` comes from a GELU, so only its largest values can be far from 0."""
    axes, one, peaks, scales, levelled, product = (f"{result}_{part}" for part in "aoptlr")
    return [
        make_node("Constant", [], [axes], value_ints=[-1]),
        make_node("Constant", [], [one], value_float=1.0),
        make_node("ReduceMax", [given, axes], [peaks]),
        make_node("Max", [peaks, one], [scales]),
        make_node("Div", [given, scales], [levelled]),
        *_product(levelled, matrix, product),
        make_node("Mul", [product, scales], [result]),
    ]
