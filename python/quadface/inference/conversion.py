"""Conversion of the two ONNX graphs to ncnn's format.

Only the operators and attributes that YuNet and SFace use are supported. Quantized weights are
expanded to float32, and batch normalization and activations are folded into the layer before them.
Operators that only change the layout are dropped, so every output is (channels, height, width).
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..support.arguments import Array

_NCNN_MAGIC = 7767517
_FLOAT32_TAG = bytes(4)
_LAYOUT_OPERATORS = ("Dropout", "Flatten", "Reshape", "Transpose")
_ACTIVATION_TYPES = {"Relu": 1, "Sigmoid": 4}
_BINARY_OPERATION_TYPES = {"Add": 0, "Sub": 1, "Mul": 2}
_ACTIVATION_KEY = 9


@dataclass
class _Layer:
    kind: str
    # ncnn identifies parameters by integer keys, listed in its docs/developer-guide/operators.md.
    parameters: dict[int, int | float] = field(default_factory=dict)
    weights: Array | None = None
    vectors: list[Array] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)


def convert_onnx_to_ncnn(path: Path) -> tuple[str, bytes]:
    """Return the graph description and the weights. The input blob is named "input"."""
    graph = onnx.load(path).graph
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in graph.initializer}
    reader_counts = Counter(name for node in graph.node for name in node.input)
    layers = [_Layer("Input", outputs=["input"])]
    producers = {graph.input[0].name: layers[0]}
    for node in graph.node:
        operator, output = node.op_type, node.output[0]
        attributes = {item.name: onnx.helper.get_attribute_value(item) for item in node.attribute}
        values = [constants[name] for name in node.input if name in constants]
        sources = [producers[name] for name in node.input if name not in constants]
        if not sources:
            constants[output] = _evaluate_constant(operator, values, attributes)
        elif operator in _LAYOUT_OPERATORS or (
            reader_counts[node.input[0]] == 1
            and _fold_operator(sources[0], operator, values, attributes)
        ):
            producers[output] = sources[0]
        else:
            layer = producers[output] = _build_layer(operator, values, attributes)
            layer.inputs = [source.outputs[0] for source in sources]
            layer.outputs = [output]
            layers.append(layer)
    for item in graph.output:
        producers[item.name].outputs = [item.name]
    return _serialize_layers(_insert_splits(layers))


def _evaluate_constant(operator: str, values: list[Array], attributes: dict[str, Any]) -> Array:
    match operator:
        case "Constant":
            return onnx.numpy_helper.to_array(attributes["value"])
        case "Reshape":
            return values[0].reshape(values[1])
        case "DequantizeLinear":
            axis = attributes["axis"]
            blocks = np.arange(values[0].shape[axis]) // attributes["block_size"]
            scale, zero_point = (value.take(blocks, axis) for value in values[1:])
            weights: Array = (values[0].astype(np.float32) - zero_point) * scale
            return weights
    raise ValueError(f"the ONNX operator {operator} is not supported on constants")


def _compute_scale_and_bias(values: list[Array], epsilon: float) -> tuple[Array, Array]:
    gamma, beta, mean, variance = values
    scale = gamma / np.sqrt(variance + epsilon)
    return scale, beta - mean * scale


def _fold_operator(
    layer: _Layer, operator: str, values: list[Array], attributes: dict[str, Any]
) -> bool:
    """Merge the operator into a linear layer if possible, and return whether it was merged."""
    if layer.weights is None or _ACTIVATION_KEY in layer.parameters:
        return False
    if operator in _ACTIVATION_TYPES:
        layer.parameters[_ACTIVATION_KEY] = _ACTIVATION_TYPES[operator]
    elif operator == "BatchNormalization":
        scale, bias = _compute_scale_and_bias(values, attributes["epsilon"])
        layer.weights = layer.weights.reshape(len(scale), -1) * scale[:, None]
        layer.vectors = [layer.vectors[0] * scale + bias]
    else:
        return False
    return True


def _build_layer(operator: str, values: list[Array], attributes: dict[str, Any]) -> _Layer:
    match operator:
        case "Conv":
            weights, *bias = values
            parameters = {
                0: len(weights),
                1: attributes["kernel_shape"][0],
                3: attributes["strides"][0],
                4: attributes["pads"][0],
                5: 1,
                6: weights.size,
                7: attributes["group"],
            }
            kind = "Convolution" if attributes["group"] == 1 else "ConvolutionDepthWise"
            return _Layer(kind, parameters, weights, bias or [np.zeros(len(weights))])
        case "Gemm":
            weights, *bias = values
            return _Layer("InnerProduct", {0: len(weights), 1: 1, 2: weights.size}, weights, bias)
        case "BatchNormalization":
            gamma, beta, mean, variance = values
            parameters = {0: len(gamma), 1: attributes["epsilon"]}
            return _Layer("BatchNorm", parameters, vectors=[gamma, mean, variance, beta])
        case "PRelu":
            return _Layer("PReLU", {0: values[0].size}, vectors=values)
        case "MaxPool":
            size, stride = attributes["kernel_shape"][0], attributes["strides"][0]
            return _Layer("Pooling", {0: 0, 1: size, 2: stride, 5: 1})
        case "Resize":
            return _Layer("Interp", {0: 1, 1: float(values[-1][2]), 2: float(values[-1][3])})
        case "Add" | "Sub" | "Mul":
            scalar = {1: 1, 2: float(values[0].item())} if values else {}
            return _Layer("BinaryOp", {0: _BINARY_OPERATION_TYPES[operator], **scalar})
    raise ValueError(f"the ONNX operator {operator} is not supported")


def _insert_splits(layers: list[_Layer]) -> list[_Layer]:
    """Give each reader of a blob its own alias, since ncnn allows a blob only one reader."""
    result = []
    for layer in layers:
        result.append(layer)
        blob = layer.outputs[0]
        readers = [reader for reader in layers if blob in reader.inputs]
        if len(readers) > 1:
            aliases = [f"{blob}_{index}" for index in range(len(readers))]
            for reader, alias in zip(readers, aliases, strict=True):
                reader.inputs[reader.inputs.index(blob)] = alias
            result.append(_Layer("Split", inputs=[blob], outputs=aliases))
    return result


def _serialize_layers(layers: list[_Layer]) -> tuple[str, bytes]:
    lines = [f"{_NCNN_MAGIC}", f"{len(layers)} {sum(len(layer.outputs) for layer in layers)}"]
    chunks = []
    for index, layer in enumerate(layers):
        # ncnn parses a value as a float only if it has a point or an exponent.
        parameters = [
            f"{key}={value:e}" if isinstance(value, float) else f"{key}={value}"
            for key, value in layer.parameters.items()
        ]
        header = f"{layer.kind} layer{index} {len(layer.inputs)} {len(layer.outputs)}"
        lines.append(" ".join([header, *layer.inputs, *layer.outputs, *parameters]))
        if layer.weights is not None:
            chunks += [_FLOAT32_TAG, layer.weights.astype("<f4").tobytes()]
        chunks += [vector.astype("<f4").tobytes() for vector in layer.vectors]
    return "\n".join(lines) + "\n", b"".join(chunks)
