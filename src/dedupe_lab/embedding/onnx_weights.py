"""Adds an adapter to the weights in the default model's ONNX file.

The onnx package takes a second to import and copies the whole file twice, which is a tenth of a cold ingest. So the few
fields that are needed are read in place.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from dedupe_lab.embedding.adapters import Factors, change_of
from dedupe_lab.embedding.encoder import Vectors

# Field numbers from onnx.proto.
_GRAPH = 7
_NODES, _TENSORS = 1, 5
_NODE_INPUTS, _NODE_NAME = 1, 3
_TENSOR_NAME, _TENSOR_DATA = 8, 9
# Protobuf's wire types.
_WITH_LENGTH, _FIXED_SIZES = 2, {1: 8, 5: 4}


def adapted_weights(model: Path, factors: Factors) -> dict[str, Vectors]:
    """By their names in the file, which are numbers. The nodes that use them carry the layers' names."""
    graph = _fields(_fields(np.memmap(model, mode="r").data)[_GRAPH][0])
    inputs = {str(node[_NODE_NAME][0], "utf-8"): node[_NODE_INPUTS] for node in map(_fields, graph[_NODES])}
    stored = {str(one[_TENSOR_NAME][0], "utf-8"): one[_TENSOR_DATA] for one in map(_fields, graph[_TENSORS])}
    adapted = {}
    for layer, (down, up) in factors.items():
        # layer.0.attention.self.query is used by /encoder/layer.0/attention/self/query/MatMul.
        name = str(inputs[f"/encoder/{layer.replace('.', '/').replace('/', '.', 1)}/MatMul"][1], "utf-8")
        adapted[name] = weights = change_of(down, up)
        weights += np.frombuffer(stored[name][0], dtype="<f4").reshape(weights.shape)
    return adapted


def _fields(message: memoryview) -> dict[int, list[memoryview]]:
    """A protobuf message's strings and nested messages, by field number. Numbers are skipped."""
    found, at = defaultdict(list), 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
            continue
        value, at = _varint(message, at)
        if wire_type == _WITH_LENGTH:
            found[number].append(message[at : at + value])
            at += value
    return found


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    """Seven bits a byte, the lowest first, and where the next field starts."""
    end = next(place for place in range(at, len(message)) if message[place] < 128) + 1
    return sum((byte & 127) << (7 * place) for place, byte in enumerate(message[at:end])), end
