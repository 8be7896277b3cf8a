"""Unit vectors for texts. Each distinct text is encoded once, and the model loads only when one is new."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from dedupe_lab.core.errors import InputError, ServiceUnavailable
from dedupe_lab.core.messages import tell
from dedupe_lab.core.settings import Settings
from dedupe_lab.embedding.adapters import bytes_of
from dedupe_lab.embedding.cache import Entry, VectorCache
from dedupe_lab.embedding.encoder import SERVICE_PREFIX, Encoded, Encoder, load_local_encoder
from dedupe_lab.embedding.identity import model_identity
from dedupe_lab.embedding.own import OWN_PREFIX, registered_encoder
from dedupe_lab.text.normalize import shorten


class Embedder:
    def __init__(self, load: Callable[[], Encoder], cache: VectorCache, texts_per_call: int = 2000) -> None:
        self._load = load
        self._cache = cache
        self.texts_per_call = texts_per_call
        self.texts_encoded = 0
        self.dimensions: int | None = None
        # Not cached, so that a later run tries these texts again.
        self._refusals: dict[str, str] = {}

    @cached_property
    def _encoder(self) -> Encoder:
        return self._load()

    def load_for(self, text: str) -> None:
        """Load the model now if this text will need it, while the texts after it are still being parsed."""
        if not self._cache.get([text]):
            _ = self._encoder

    def embed(self, texts: Sequence[str]) -> Encoded:
        encoded, outage = self.embed_available(texts)
        if outage:
            raise outage
        for at, refusal in encoded.refusals.items():
            tell(f'"{shorten(texts[at], 60)}" is matched by its words alone, since {refusal}')
        return encoded

    def embed_available(self, texts: Sequence[str]) -> tuple[Encoded, ServiceUnavailable | None]:
        """Embed texts in order. If a service fails, give the leading texts that have a vector, and the failure."""
        distinct = list(dict.fromkeys(texts))
        known = self._cache.get(distinct)
        for text in self._refusals.keys() & known.keys():
            del self._refusals[text]
        lengths = [len(vector) for vector, _ in known.values()]
        self.dimensions = self.dimensions or next(iter(lengths), None)
        missing = [text for text in distinct if text not in known or len(known[text][0]) != self.dimensions]
        for text in missing:
            known.pop(text, None)
        outage = None
        try:
            for start in range(0, len(missing), self.texts_per_call):
                known |= self._encode(missing[start : start + self.texts_per_call])
        except ServiceUnavailable as error:
            outage = error
            texts = texts[: next(at for at, text in enumerate(texts) if text not in known)]
        vectors = np.array([known[text][0] for text in texts], dtype=np.float32).reshape(
            len(texts), self.dimensions or 0
        )
        refusals = {at: self._refusals[text] for at, text in enumerate(texts) if text in self._refusals}
        return Encoded(vectors, [known[text][1] for text in texts], refusals), outage

    def _encode(self, texts: list[str]) -> dict[str, Entry]:
        encoded = self._encoder.encode(texts)
        vectors = encoded.vectors.astype(np.float64)
        if vectors.ndim != 2 or vectors.shape[1] != (self.dimensions or vectors.shape[1]):
            raise ServiceUnavailable(
                f"the encoder gave vectors of {vectors.shape[-1]} dimensions, not {self.dimensions}"
            )
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        norms[list(encoded.refusals)] = 1
        if not (np.isfinite(norms).all() and norms.all()):
            raise ServiceUnavailable("the encoder gave a vector that is all zeros, or holds NaN or infinity")
        self.dimensions = vectors.shape[1]
        self.texts_encoded += len(texts)
        units = (vectors / norms).astype(np.float32)
        entries = dict(zip(texts, zip(units, encoded.unread, strict=True), strict=True))
        for text in texts if self._refusals else ():
            self._refusals.pop(text, None)
        self._refusals |= {texts[at]: refusal for at, refusal in encoded.refusals.items()}
        if encoded.is_worth_caching:
            self._cache.put({text: entry for text, entry in entries.items() if text not in self._refusals})
        return entries


def open_embedder(model: str, settings: Settings, adapter: str | None = None) -> Embedder:
    if own := registered_encoder(model):
        return Embedder(lambda: own, own.cache(settings.cache_dir))
    if model.startswith(SERVICE_PREFIX):
        from dedupe_lab.embedding.remote import TEXTS_PER_REQUEST, RemoteEncoder

        url = settings.embedding_url
        if not url:
            raise InputError(f"model {model} needs the address of its service: set DEDUPE_LAB_EMBEDDING_URL")
        name = model.removeprefix(SERVICE_PREFIX)
        cache = VectorCache(settings.cache_dir, f"{model} {url}")
        return Embedder(lambda: RemoteEncoder(name, url, settings.service_timeout), cache, TEXTS_PER_REQUEST)

    def load() -> Encoder:
        if model.startswith(OWN_PREFIX):
            raise InputError(f"model {model} is an encoder object; call from Python, and pass the object as `model`")
        weights = bytes_of(adapter) if adapter else None
        if settings.scheduler is None:
            return load_local_encoder(model, settings.device, adapter=weights)
        from dedupe_lab.embedding.cluster import ClusterEncoder

        return ClusterEncoder(settings.scheduler, model, settings.device, settings.service_timeout, weights)

    identity = f"{model} {adapter}" if adapter else model_identity(model)
    return Embedder(load, VectorCache(settings.cache_dir, identity), 10_000 if settings.scheduler else 2000)
