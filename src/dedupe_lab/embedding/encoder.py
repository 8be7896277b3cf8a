"""The encoder protocol, and the choice of a back end for a model's name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.messages import option
from dedupe_lab.core.settings import DEFAULT_MODEL, FAST_MODEL
from dedupe_lab.embedding.adapters import unpack

Vectors = NDArray[np.float32]
SERVICE_PREFIX = "api:"


@dataclass(frozen=True, slots=True)
class Encoded:
    """One vector a text, and how many characters at the end of each text the model did not read.

    `refusals` say, by a text's place, why a service would not embed it. Its vector is all zeros.
    """

    vectors: Vectors
    unread: Sequence[int]
    refusals: Mapping[int, str] = field(default_factory=dict)
    # False where encoding a text again costs less than reading its vector back.
    is_worth_caching: bool = True


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> Encoded: ...


def model_name(given: str | None) -> str:
    """One name for one model, however it was written."""
    if given is None or given in (f"sentence-transformers/{DEFAULT_MODEL}", f"Xenova/{DEFAULT_MODEL}", DEFAULT_MODEL):
        return DEFAULT_MODEL
    folder = Path(given).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    if folder.is_file():
        raise InputError(
            f"model {given} is a file, and a model is a name or a folder; a policy file goes in {option('policy')}"
        )
    if given.startswith((".", "/", "~")):
        raise InputError(f"model folder {given} does not exist")
    return given


def load_local_encoder(
    model: str, device: str = "cpu", threads: int | None = None, adapter: bytes | None = None
) -> Encoder:
    from dedupe_lab.embedding.onnx import OnnxEncoder, is_onnx_export
    from dedupe_lab.embedding.static import StaticEncoder, shipped_encoder, static_folder

    if model == FAST_MODEL:
        return shipped_encoder()
    if folder := static_folder(model):
        return StaticEncoder(folder)
    if device == "cpu" and model == DEFAULT_MODEL:
        return _default_encoder(threads, adapter)
    if device == "cpu" and is_onnx_export(Path(model)):
        return OnnxEncoder(Path(model), threads)
    from dedupe_lab.embedding.transformer import TransformerEncoder

    return TransformerEncoder(model, device, unpack(adapter) if adapter else None)


@lru_cache(maxsize=2)
def _default_encoder(threads: int | None, adapter: bytes | None) -> Encoder:
    """Loading takes a second and a few hundred megabytes, so the calls of one process share the plain and the tuned."""
    from dedupe_lab.embedding.onnx import OnnxEncoder

    return OnnxEncoder(None, threads, unpack(adapter) if adapter else None)


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """A file that is in the cache does not wait for the network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name, revision=revision)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name, revision=revision))


def model_unavailable(model: str, error: Exception) -> InputError:
    return InputError(
        f"model {model} is not in the local cache and could not be downloaded ({type(error).__name__}). Check its name "
        f"and the network, or download it on another machine and pass its folder with {option('model', 'FOLDER')} "
        f"(for {DEFAULT_MODEL}: hf download Xenova/{DEFAULT_MODEL} onnx/model.onnx tokenizer.json --local-dir FOLDER)"
    )
