"""Spreads embedding over a Dask cluster. Vectors come back in order, so decisions do not change."""

import time
from collections.abc import Sequence
from functools import cache

import numpy as np

from dedupe_lab.core.errors import DedupeLabError, ServiceUnavailable, needs_extra
from dedupe_lab.embedding.encoder import Encoded, Encoder, load_local_encoder

_TEXTS_PER_TASK = 128
_POLL_SECONDS = 0.05


@cache
def _worker_encoder(model: str, device: str, adapter: bytes | None) -> Encoder:
    # Dask supplies the parallelism, a task to each worker thread.
    return load_local_encoder(model, device, threads=1, adapter=adapter)


def _encode_on_worker(texts: Sequence[str], model: str, device: str, adapter: bytes | None) -> Encoded:
    return _worker_encoder(model, device, adapter).encode(texts)


class ClusterEncoder:
    def __init__(self, address: str, model: str, device: str, timeout: float, adapter: bytes | None = None) -> None:
        with needs_extra("cluster", "embedding on a cluster"):
            import distributed  # noqa: F401
        self._address, self._model, self._device, self._timeout = address, model, device, timeout
        self._adapter = adapter

    def encode(self, texts: Sequence[str]) -> Encoded:
        from distributed import Client

        chunks = [texts[start : start + _TEXTS_PER_TASK] for start in range(0, len(texts), _TEXTS_PER_TASK)]
        try:
            with Client(self._address, timeout=self._timeout, set_as_default=False) as client:
                # As a task of its own, the adapter goes to each worker once.
                adapter = client.submit(bytes, self._adapter, pure=False) if self._adapter else None
                tasks = client.map(
                    _encode_on_worker, chunks, model=self._model, device=self._device, adapter=adapter, pure=False
                )
                # Dask's own `wait` needs a default client, and would wait for ever on a cluster with no worker left.
                while not all(task.done() for task in tasks):
                    client.wait_for_workers(1, timeout=self._timeout)
                    time.sleep(_POLL_SECONDS)
                parts = client.gather(tasks)
        except DedupeLabError:
            raise
        except Exception as error:
            raise ServiceUnavailable(
                f"the cluster at {self._address} failed: {type(error).__name__}: {error}"
            ) from error
        return Encoded(np.concatenate([part.vectors for part in parts]), [n for part in parts for n in part.unread])
