"""Static models, in model2vec's format: a text's vector is the mean of its tokens' rows, so no network runs."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.settings import FAST_MODEL
from dedupe_lab.embedding.encoder import Encoded, hub_file, model_unavailable

# Stores and policy files name this model without holding it, so once released it stays here for good.
SHIPPED_FOLDER = Path(__file__).with_name("shipped") / FAST_MODEL
_CONFIG = "config.json"
# About what the default model reads. The means of longer texts grow alike, whatever they say.
_WINDOW_CHARACTERS = 1200


def static_folder(model: str) -> Path | None:
    """Where the model's files are, if it is a static one. A name is looked up on the hub, and then downloaded."""
    if model == FAST_MODEL:
        return SHIPPED_FOLDER
    if Path(model).is_absolute():
        return Path(model) if _is_static(Path(model, _CONFIG)) else None
    # A service's model or a user's object has a prefix with a colon.
    return _from_hub(model) if "/" in model and ":" not in model else None


def _is_static(config: Path) -> bool:
    try:
        described = dict(json.loads(config.read_bytes()))
    except (OSError, ValueError, TypeError):
        return False
    # A model that was put together by hand names no type, which a transformer always does.
    return described.get("model_type", "model2vec" if "normalize" in described else None) == "model2vec"


@cache
def _from_hub(name: str) -> Path | None:
    try:
        config = hub_file(name, _CONFIG)
    except Exception as error:
        # Some models of sentence-transformers have no such file. It can also say best why one is not to be had.
        if find_spec("sentence_transformers"):
            return None
        raise model_unavailable(name, error) from error
    if not _is_static(config):
        return None
    try:
        for file in ("model.safetensors", "tokenizer.json"):
            # The cache names a folder after the commit that its files come from.
            hub_file(name, file, revision=config.parent.name)
    except Exception as error:
        raise model_unavailable(name, error) from error
    return config.parent


class StaticEncoder:
    def __init__(self, folder: Path) -> None:
        from model2vec_rs import StaticModel

        try:
            self._model = StaticModel.from_pretrained(folder)
        except Exception as error:
            raise InputError(f"the static model in {folder} is damaged or incomplete: {error}") from error

    def encode(self, texts: Sequence[str]) -> Encoded:
        vectors = self._model.encode([text[:_WINDOW_CHARACTERS] for text in texts], max_length=None).astype(np.float32)
        # A text with no token that the model knows gets a direction of its own, so it is like nothing but its copies.
        for at in np.flatnonzero(~vectors.any(axis=1)).tolist():
            noise = hashlib.shake_128(texts[at].encode()).digest(vectors.shape[1])
            vectors[at] = np.frombuffer(noise, dtype=np.uint8) - 127.5
        return Encoded(vectors, [max(0, len(text) - _WINDOW_CHARACTERS) for text in texts], is_worth_caching=False)


@cache
def shipped_encoder() -> StaticEncoder:
    return StaticEncoder(SHIPPED_FOLDER)
