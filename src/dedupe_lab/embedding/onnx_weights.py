"""Adds an adapter to the weights in the default model's ONNX file.

The onnx package takes longer to import than all of this takes to run, so the file is read as plain protobuf.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from dedupe_lab.embedding.adapters import Factors, change_of
from dedupe_lab.embedding.encoder import Vectors

# Field numbers from onnx.proto.
_GRAPH = 7
_NODES, _TENSORS = 1, 5
_NODE_INPUTS, _NODE_NAME = 1, 3
_TENSOR_NAME, _TENSOR_DATA = 8, 9


def adapted_weights(model: Path, factors: Factors) -> dict[str, Vectors]:
    """By their names in the file, which are numbers. The nodes that use them carry the layers' names."""
    graph = _fields(_fields(model.read_bytes())[_GRAPH][0])
    inputs = {node[_NODE_NAME][0].decode(): node[_NODE_INPUTS] for node in map(_fields, graph[_NODES])}
    stored = {tensor[_TENSOR_NAME][0]: tensor[_TENSOR_DATA] for tensor in map(_fields, graph[_TENSORS])}
    adapted = {}
    for layer, (down, up) in factors.items():
        # layer.0.attention.self.query is used by /encoder/layer.0/attention/self/query/MatMul.
        _, name = inputs[f"/encoder/{layer.replace('.', '/').replace('/', '.', 1)}/MatMul"]
        change = change_of(down, up)
        adapted[name.decode()] = np.frombuffer(stored[name][0], dtype="<f4").reshape(change.shape) + change
    return adapted


def _fields(message: bytes) -> dict[int, list[Any]]:
    found = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        found[field.field_number].append(field.data)
    return found
