"""Adapters: small low-rank changes to the default model's weights. Each is known by the checksum of its bytes."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from dedupe_lab.core.errors import InputError

# For each linear layer by name, two matrices whose product is added to its weights: inputs by rank, rank by outputs.
Factors = Mapping[str, tuple[NDArray[np.float32], NDArray[np.float32]]]

# Stores and policy files name these without holding them, so a file that was released stays here for good.
SHIPPED = Path(__file__).with_name("shipped")
DEFAULT_FILE = SHIPPED / "prose-1.safetensors"

_remembered: dict[str, bytes] = {}


def _checksum(data: bytes) -> str:
    return "a-" + hashlib.sha256(data).hexdigest()[:12]


@cache
def _shipped() -> dict[str, Path]:
    return {_checksum(path.read_bytes()): path for path in SHIPPED.glob("*.safetensors")}


def default_adapter() -> str:
    return next(name for name, path in _shipped().items() if path == DEFAULT_FILE)


def is_shipped(adapter: str) -> bool:
    return adapter in _shipped()


def is_at_hand(adapter: str) -> bool:
    return adapter in _remembered or is_shipped(adapter)


def remember(data: bytes) -> str:
    """Make an adapter from a policy file, a store or a training run usable in this process, and give its name."""
    _remembered[name := _checksum(data)] = data
    return name


def bytes_of(adapter: str) -> bytes:
    if not is_at_hand(adapter):
        raise InputError(f"adapter {adapter} is not in this release; upgrade dedupe-lab")
    return _remembered.get(adapter) or _shipped()[adapter].read_bytes()


def change_of(down: NDArray[np.float32], up: NDArray[np.float32]) -> NDArray[np.float32]:
    """In double precision, or the number of threads would sway the last bit of each vector."""
    return (down.astype(np.float64) @ up).astype(np.float32)


def pack(factors: Factors) -> bytes:
    """Half precision halves the file."""
    sides = {
        f"{layer}.{side}": matrix.astype(np.float16)
        for layer, pair in factors.items()
        for side, matrix in zip(("down", "up"), pair, strict=True)
    }
    return save(sides)


def unpack(data: bytes) -> Factors:
    try:
        sides = {name: matrix.astype(np.float32) for name, matrix in load(data).items()}
        layers = sorted({name.rpartition(".")[0] for name in sides})
        return {layer: (sides[f"{layer}.down"], sides[f"{layer}.up"]) for layer in layers}
    except (SafetensorError, KeyError):
        raise InputError("the policy's adapter is not one that `train` wrote") from None
