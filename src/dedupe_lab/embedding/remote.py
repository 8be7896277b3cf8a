"""An encoder behind an OpenAI-compatible /embeddings endpoint."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dedupe_lab.core.errors import ServiceUnavailable
from dedupe_lab.core.service import Busy, Refused, Service
from dedupe_lab.embedding.encoder import Encoded, Vectors
from dedupe_lab.text.secrets import mask_secrets

KEY_VARIABLE = "DEDUPE_LAB_EMBEDDING_API_KEY"
TEXTS_PER_REQUEST = 20
_MOST_CHARACTERS = 8000
_FEWEST_CHARACTERS = 250
_TRIES = 3
_HARMLESS = "This is a plain sentence. " * 10


class RemoteEncoder:
    def __init__(self, model: str, url: str, timeout: float) -> None:
        self._model = model
        self._service = Service(url, "/embeddings", KEY_VARIABLE, timeout)

    def encode(self, texts: Sequence[str]) -> Encoded:
        try:
            return self._request(texts, _MOST_CHARACTERS)
        except Busy:
            raise
        except (Refused, ServiceUnavailable):
            # One text may be the cause, and it must not hold up the queue for ever.
            self._probe()
        parts = [self._alone(text) for text in texts]
        refusals = {at: part.refusals[0] for at, part in enumerate(parts) if part.refusals}
        return Encoded(np.concatenate([part.vectors for part in parts]), [part.unread[0] for part in parts], refusals)

    def _probe(self) -> Encoded:
        """A service that fails on this too is down or set up wrongly, and its error goes to the caller."""
        return self._request([_HARMLESS], _FEWEST_CHARACTERS)

    def _alone(self, text: str) -> Encoded:
        """As much of the text as the service takes.

        A service may also fail at random. So a text is given up only after it has failed several times, at its full
        length and at each shorter one, with a harmless text embedded after each failure.
        """
        length = min(len(text), _MOST_CHARACTERS)
        shorter = [length >> times for times in range(1, 6) if length >> times >= _FEWEST_CHARACTERS]
        for characters in (*[length] * _TRIES, *shorter):
            try:
                return self._request([text], characters)
            except Busy:
                raise
            except (Refused, ServiceUnavailable) as error:
                refusal, harmless = f"the embedding service refused its text ({error})", self._probe()
        return Encoded(np.zeros_like(harmless.vectors), [len(text)], {0: mask_secrets(refusal)})

    def _request(self, texts: Sequence[str], characters: int) -> Encoded:
        reply = self._service.post({"model": self._model, "input": [text[:characters] for text in texts]})
        return Encoded(self._vectors(reply, len(texts)), [max(0, len(text) - characters) for text in texts])

    def _vectors(self, reply: Any, count: int) -> Vectors:
        try:
            by_index = {item.get("index", at): item["embedding"] for at, item in enumerate(reply["data"])}
            if len(reply["data"]) != count:
                raise ServiceUnavailable(f"{self._service.address} sent {len(reply['data'])} vectors for {count} texts")
            vectors = np.array([by_index[index] for index in range(count)], dtype=np.float32)
            if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
                raise ServiceUnavailable(f"{self._service.address} sent a vector that is all zeros, or holds NaN")
            return vectors
        except (KeyError, TypeError, ValueError, AttributeError):
            raise ServiceUnavailable(f"{self._service.address} sent malformed embeddings") from None
