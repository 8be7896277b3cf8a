"""How an ONNX model's vectors for the tokens become one for the text."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.core.messages import tell
from dedupe_lab.embedding.identity import file_hash

Pool = Callable[[Any], Any]

_CONFIG = "1_Pooling/config.json"
_POOLED = "sentence_embedding"
_DEFAULT_MODEL_HASH = "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
# A batch has no padding.
_POOLS: dict[str, Pool] = {
    "mean": lambda states: states.mean(axis=1),
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "lasttoken": lambda states: states[:, -1],
}


def pooling_of(folder: Path | None, outputs: Mapping[str, int]) -> tuple[str, Pool]:
    """The output to take, and what to do with it. `outputs` holds the number of axes of each."""
    first = next(iter(outputs))
    if _POOLED in outputs or outputs[first] == 2:
        return _POOLED if _POOLED in outputs else first, lambda vectors: vectors
    if folder and (folder / _CONFIG).is_file():
        return first, _POOLS[_configured(folder / _CONFIG)]
    if folder and file_hash(folder / "onnx" / "model.onnx") != _DEFAULT_MODEL_HASH:
        tell(
            f"{folder} does not say how its model pools, so the mean of the tokens is taken. That is wrong for some "
            f"models, such as BGE: copy the model's own {_CONFIG} into the folder."
        )
    return first, _POOLS["mean"]


def _configured(path: Path) -> str:
    """sentence-transformers writes either the mode's name, or a flag for each mode."""
    try:
        with reading(path):
            config = dict(json.loads(path.read_text("utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a JSON object: {error}") from None
    flagged = [name.removeprefix("pooling_mode_") for name, on in config.items() if "pooling_mode_" in name and on]
    mode = str(config.get("pooling_mode") or " and ".join(flagged)).removesuffix("_tokens").removesuffix("_token")
    if mode not in _POOLS:
        raise InputError(f"{path} must name one way to pool, of {', '.join(_POOLS)}")
    return mode
