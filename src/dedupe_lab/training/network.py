"""The default model in torch, with its own weights frozen and an adapter's free to learn."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.embedding.adapters import Factors
from dedupe_lab.embedding.onnx import WINDOW_TOKENS
from dedupe_lab.embedding.transformer import load_model

Tensor = Any
# Texts of like length run together, so that little of the work is padding.
_TEXTS_PER_PASS = 24


class Network:
    """Each linear layer's output gains `input @ down @ up`. Dropout stays off, since on a CPU it is dear."""

    def __init__(self, start: Factors | int, device: str = "cpu") -> None:
        """`start` is an adapter to go on from, or the rank of a new one that changes nothing yet."""
        loaded = load_model("SentenceTransformer", DEFAULT_MODEL, device)
        self._tokenizer, self._model = loaded.tokenizer, loaded[0].auto_model.eval().requires_grad_(False)
        self._factors: dict[str, tuple[Tensor, Tensor]] = {}
        for name, layer in self._model.encoder.named_modules():
            if not isinstance(layer, torch.nn.Linear):
                continue
            if isinstance(start, int):
                down = torch.randn(layer.in_features, start) / layer.in_features**0.5
                up = torch.zeros(start, layer.out_features)
            else:
                down, up = map(torch.tensor, start[name])
            self._factors[name] = down.to(device).requires_grad_(), up.to(device).requires_grad_()
            layer.register_forward_hook(partial(_adapted, *self._factors[name]))

    def parameters(self) -> list[Tensor]:
        return [factor for pair in self._factors.values() for factor in pair]

    def factors(self) -> Factors:
        return {
            name: (down.detach().cpu().numpy().copy(), up.detach().cpu().numpy().copy())
            for name, (down, up) in self._factors.items()
        }

    def vectors(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors, in the order of the texts."""
        tokens = self._tokenizer(list(texts), truncation=True, max_length=WINDOW_TOKENS)["input_ids"]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        sums = []
        for start in range(0, len(order), _TEXTS_PER_PASS):
            rows = [torch.tensor(tokens[at]) for at in order[start : start + _TEXTS_PER_PASS]]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self._model.device)
            is_token = ids != self._tokenizer.pad_token_id
            states = self._model(input_ids=ids, attention_mask=is_token.long()).last_hidden_state
            sums.append((states * is_token[..., None]).sum(dim=1))
        return torch.nn.functional.normalize(torch.cat(sums)[torch.tensor(order).argsort()], dim=1)


def _adapted(down: Tensor, up: Tensor, layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + inputs[0] @ down @ up
