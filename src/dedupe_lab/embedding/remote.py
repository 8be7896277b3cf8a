"""An encoder behind an OpenAI-compatible /embeddings endpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.service import Refused, Service
from dedupe_lab.embedding.encoder import Encoded, Vectors

KEY_VARIABLE = "DEDUPE_LAB_EMBEDDING_API_KEY"
TEXTS_PER_REQUEST = 20
_MOST_CHARACTERS = 8000
_FEWEST_CHARACTERS = 250


class RemoteEncoder:
    def __init__(self, model: str, url: str, timeout: float) -> None:
        self._model = model
        self._service = Service(url, "/embeddings", KEY_VARIABLE, timeout)

    def encode(self, texts: Sequence[str]) -> Encoded:
        try:
            return self._request(texts, _MOST_CHARACTERS)
        except Refused:
            # Most likely one text is over the service's window. It must not hold up the queue for ever.
            parts = [self._request_shortening(text) for text in texts]
            return Encoded(np.concatenate([part.vectors for part in parts]), [part.unread[0] for part in parts])

    def _request_shortening(self, text: str) -> Encoded:
        length = min(len(text), _MOST_CHARACTERS)
        while True:
            try:
                return self._request([text], length)
            except Refused:
                length //= 2
                if length < _FEWEST_CHARACTERS:
                    raise

    def _request(self, texts: Sequence[str], characters: int) -> Encoded:
        reply = self._service.post({"model": self._model, "input": [text[:characters] for text in texts]})
        return Encoded(self._vectors(reply, len(texts)), [max(0, len(text) - characters) for text in texts])

    def _vectors(self, reply: Any, count: int) -> Vectors:
        try:
            by_index = {item.get("index", at): item["embedding"] for at, item in enumerate(reply["data"])}
            if len(reply["data"]) != count:
                raise ServiceUnavailable(f"{self._service.address} sent {len(reply['data'])} vectors for {count} texts")
            return np.array([by_index[index] for index in range(count)], dtype=np.float32)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ServiceUnavailable(f"{self._service.address} sent malformed embeddings") from None
