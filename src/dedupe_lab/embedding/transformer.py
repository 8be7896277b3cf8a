"""Any sentence-transformers model or folder, on any device, and cross-encoders."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dedupe_lab.core.errors import InputError, needs_extra
from dedupe_lab.core.messages import option
from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.embedding.adapters import Factors, change_of
from dedupe_lab.embedding.encoder import Encoded, model_unavailable
from dedupe_lab.embedding.identity import TORCH_REVISION


def load_model(class_name: str, model: str, device: str) -> Any:
    with needs_extra("models", f"model {model} on device {device}"):
        import sentence_transformers
        import torch
        from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(
            f'device "{device}" is not available to torch on this machine; use {option("device", "cpu")}'
        ) from None
    revision = TORCH_REVISION if model == DEFAULT_MODEL else None
    loader = partial(getattr(sentence_transformers, class_name), model, device=device, revision=revision)
    try:
        try:
            # A cached model must not wait for the network.
            return loader(local_files_only=not _is_cached_in_part(class_name, model, revision))
        except (OSError, ValueError):
            return loader()
    except Exception as error:
        raise model_unavailable(model, error) from error


def _is_cached_in_part(class_name: str, model: str, revision: str | None) -> bool:
    """`transformers` fetches a model without its pooling, and sentence-transformers would then guess at that."""
    from huggingface_hub import try_to_load_from_cache

    if class_name != "SentenceTransformer" or Path(model).exists():
        return False
    names = [model] if "/" in model else [model, f"sentence-transformers/{model}"]
    return all(try_to_load_from_cache(name, "modules.json", revision=revision) is None for name in names)


class TransformerEncoder:
    def __init__(self, model: str, device: str = "cpu", factors: Factors | None = None) -> None:
        self._model = load_model("SentenceTransformer", model, device)
        for layer, (down, up) in (factors or {}).items():
            weights = self._model[0].auto_model.encoder.get_submodule(layer).weight.data
            weights += weights.new_tensor(change_of(down, up).T)

    def encode(self, texts: Sequence[str]) -> Encoded:
        vectors = self._model.encode(list(texts), show_progress_bar=False)
        return Encoded(np.asarray(vectors, dtype=np.float32), [self._unread(text) for text in texts])

    def _unread(self, text: str) -> int:
        window = self._model.max_seq_length
        if not window or len(text) < window - 2 or not getattr(self._model.tokenizer, "is_fast", False):
            return 0
        offsets = self._model.tokenizer(text, truncation=True, max_length=window, return_offsets_mapping=True)[
            "offset_mapping"
        ]
        return len(text) - max(end for _, end in offsets) if len(offsets) == window else 0


class CrossEncoderVerifier:
    """How far a cross-encoder finds two texts compatible, from 0 to 1."""

    def __init__(self, model: str, device: str = "cpu") -> None:
        self._model = load_model("CrossEncoder", model, device)
        labels = {name.lower(): index for index, name in self._model.config.id2label.items()}
        self._contradiction = labels.get("contradiction")

    def __call__(self, texts: Sequence[tuple[str, str]]) -> list[float]:
        """The lower of each pair's two readings. It is rounded, so that the other pairs in a batch cannot sway it."""
        pairs = [pair for ours, theirs in texts for pair in ((ours, theirs), (theirs, ours))]
        if self._contradiction is None:
            agreed = np.clip(self._model.predict(pairs, show_progress_bar=False), 0, 1)
        else:
            agreed = 1 - self._model.predict(pairs, apply_softmax=True, show_progress_bar=False)[:, self._contradiction]
        return [round(float(lowest), 4) for lowest in agreed.reshape(len(texts), -1).min(axis=1)]
