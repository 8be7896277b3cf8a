"""Encoder objects that users hand in. A policy names one as `python:NAME@REVISION`, which holds within the process."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.model import digest
from dedupe_lab.embedding.cache import VectorCache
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
        revision = getattr(encoder, "revision", None)
        name = getattr(encoder, "name", None) or type(encoder).__name__
        self.name = f"{OWN_PREFIX}{name}"
        self.name += f"@{self._probed() if revision is None else revision}"
        # Three sentences cannot prove two encoders equal, so without a revision no other object gets these vectors.
        self._scratch = TemporaryDirectory() if revision is None else None

    def _probed(self) -> str:
        """A few coarse projections, which change with the weights and seldom with one machine's rounding."""
        vectors = self.encode(_PROBES).vectors.astype(np.float64)
        units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        directions = np.sin(np.outer(np.arange(1, units.shape[1] + 1) ** 2, np.arange(1, 5)))
        return digest(units.shape[1], (np.round(units @ directions, 2) + 0.0).tolist())[:12]

    def cache(self, cache_dir: Path) -> VectorCache:
        return VectorCache(Path(self._scratch.name) if self._scratch else cache_dir, self.name)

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


def registered_encoder(model: str) -> OwnEncoder | None:
    return _registered.get(model)
