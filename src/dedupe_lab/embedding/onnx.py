"""all-MiniLM-L6-v2 on ONNX Runtime: the vectors of sentence-transformers, without torch."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.machine import usable_cores
from dedupe_lab.core.settings import DEFAULT_MODEL
from dedupe_lab.embedding.adapters import Factors
from dedupe_lab.embedding.encoder import Encoded, Vectors, hub_file, model_unavailable
from dedupe_lab.embedding.identity import ONNX_REVISION
from dedupe_lab.embedding.onnx_weights import adapted_weights
from dedupe_lab.embedding.pooling import pooling_of

_REPOSITORY = f"Xenova/{DEFAULT_MODEL}"
_FILES = ("onnx/model.onnx", "tokenizer.json")
WINDOW_TOKENS = 256
_BATCH_TOKENS = 384
# More than any 256 tokens can span, so that a huge text is not tokenized whole.
_WINDOW_CHARACTERS = WINDOW_TOKENS * 100


def is_onnx_export(folder: Path) -> bool:
    """A folder with sentence-transformers' own description is left to that library, which knows its pooling."""
    return all((folder / name).is_file() for name in _FILES) and not (folder / "modules.json").exists()


def _fetch(name: str) -> str:
    try:
        return str(hub_file(_REPOSITORY, name, ONNX_REVISION))
    except Exception as error:
        raise model_unavailable(DEFAULT_MODEL, error) from error


class OnnxEncoder:
    def __init__(self, folder: Path | None = None, threads: int | None = None, factors: Factors | None = None) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        model, tokenizer = (str(folder / name) if folder else _fetch(name) for name in _FILES)
        options = onnxruntime.SessionOptions()
        # Whole batches on separate threads beat several threads on one batch.
        options.intra_op_num_threads = 1
        try:
            # The session reads these in place, so they must live as long as it does.
            adapted = adapted_weights(Path(model), factors) if factors else {}
            self._adapted = {name: onnxruntime.OrtValue.ortvalue_from_numpy(one) for name, one in adapted.items()}
            for name, weights in self._adapted.items():
                options.add_initializer(name, weights)
            self._tokenizer = Tokenizer.from_file(tokenizer)
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{model} or its tokenizer is damaged; delete them and download them again") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(WINDOW_TOKENS)
        self._inputs = {given.name for given in self._session.get_inputs()}
        outputs = {output.name: len(output.shape) for output in self._session.get_outputs()}
        self._output, self._pool = pooling_of(folder, outputs)
        self._threads = threads or usable_cores()

    def encode(self, texts: Sequence[str]) -> Encoded:
        encodings = self._tokenizer.encode_batch([text[:_WINDOW_CHARACTERS] for text in texts])
        ids = [encoding.ids for encoding in encodings]
        # Only texts of equal length share a batch. With no padding, a vector is the same to the bit in any batch.
        by_length = defaultdict(list)
        for position, tokens in enumerate(ids):
            by_length[len(tokens)].append(position)
        batches = [
            positions[start : start + size]
            for length, positions in sorted(by_length.items(), reverse=True)
            for size in [max(1, _BATCH_TOKENS // length)]
            for start in range(0, len(positions), size)
        ]
        with ThreadPoolExecutor(self._threads) as pool:
            pooled = np.concatenate(list(pool.map(lambda batch: self._run([ids[at] for at in batch]), batches)))
        vectors = np.empty_like(pooled)
        vectors[np.concatenate(batches)] = pooled
        unread = [
            len(text) - encoding.offsets[-2][1]
            if len(encoding) == WINDOW_TOKENS or len(text) > _WINDOW_CHARACTERS
            else 0
            for text, encoding in zip(texts, encodings, strict=True)
        ]
        return Encoded(vectors, unread)

    def _run(self, batch: list[list[int]]) -> Vectors:
        ids = np.array(batch, dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = self._session.run([self._output], {name: given[name] for name in self._inputs})[0]
        return np.asarray(self._pool(states), dtype=np.float32)
