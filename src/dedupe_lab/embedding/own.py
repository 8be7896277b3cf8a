"""Encoder objects that users hand in. A policy names one as `python:NAME`, which holds within the process."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import digest
from dedupe_lab.embedding.encoder import Encoded

OWN_PREFIX = "python:"
_PROBES = ("The request failed with an error.", "A customer cannot log in to the app", "connection timed out")


class TextEncoder(Protocol):
    """Any object with this method, such as a SentenceTransformer or a model2vec model."""

    def encode(self, texts: list[str], /) -> Any:
        """One vector for each text, as an array or a list of lists."""


class OwnEncoder:
    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder = encoder
        self.name = f"{OWN_PREFIX}{getattr(encoder, 'name', None) or type(encoder).__name__}"
        vectors = self.encode(_PROBES).vectors.astype(np.float64)
        units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        # A few coarse projections change with the weights, and not with one machine's rounding.
        directions = np.sin(np.outer(np.arange(1, units.shape[1] + 1) ** 2, np.arange(1, 5)))
        self.checksum = digest(units.shape[1], (np.round(units @ directions, 2) + 0.0).tolist())[:16]

    def encode(self, texts: Sequence[str]) -> Encoded:
        given = self._encoder.encode(list(texts))
        try:
            vectors = np.asarray(given, dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, dtype=np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
            raise InputError(f"the encode method of {self.name} must give one dense vector of numbers for each text")
        return Encoded(vectors, [0] * len(texts))


_registered: dict[str, OwnEncoder] = {}


def register_encoder(encoder: TextEncoder) -> str:
    """Gives the name that settings and policies know it by."""
    if isinstance(encoder, type) or not callable(getattr(encoder, "encode", None)):
        raise InputError(f"model must be a name, a folder or an object with an encode method, not {encoder!r}")
    own = OwnEncoder(encoder)
    _registered[own.name] = own
    return own.name


def is_registered(model: str) -> bool:
    return model in _registered


def own_encoder(model: str) -> OwnEncoder:
    if model not in _registered:
        raise InputError(f"model {model} is an encoder object; call from Python, and pass the object as `model`")
    return _registered[model]
