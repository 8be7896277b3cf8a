"""Documents with `processed == false` in a Firestore collection."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from dedupe_lab.core.errors import InputError, ServiceUnavailable, needs_extra
from dedupe_lab.core.logs import log
from dedupe_lab.sources.rows import RawRow

SCHEME = "firestore://"
BATCH = 20
_OUR_FIELDS = ("processed", "processed_at", "processing_error")


class FirestoreInbox:
    def __init__(self, address: str, timeout: float) -> None:
        project, _, collection = address.removeprefix(SCHEME).strip("/").partition("/")
        if not collection or collection.count("/") % 2:
            raise InputError(f"{address}: write the source as {SCHEME}PROJECT/COLLECTION")
        with needs_extra("firestore", "polling Firestore"):
            from google.api_core.retry import Retry
            from google.auth.credentials import AnonymousCredentials
            from google.cloud.firestore import Client
        self._address = address.rstrip("/")
        # Without an explicit retry, a dead server is waited for without end, and a broken stream crashes the client.
        self._bounds: dict[str, Any] = {"retry": Retry(timeout=timeout), "timeout": timeout}
        with self._translated():
            credentials = AnonymousCredentials() if os.environ.get("FIRESTORE_EMULATOR_HOST") else None
            self._collection = Client(project, credentials).collection(collection)

    def batches(self) -> Iterator[list[Any]]:
        """Pages go by document name, so that a document that stays unmarked cannot starve the rest."""
        from google.cloud.firestore import FieldFilter

        query = self._collection.where(filter=FieldFilter("processed", "==", False)).order_by("__name__").limit(BATCH)
        page = query
        while True:
            with self._translated():
                documents = list(page.stream(**self._bounds))
            if not documents:
                return
            yield documents
            page = query.start_after(documents[-1])

    def row(self, document: Any) -> RawRow:
        fields = {name: _plain(value) for name, value in document.to_dict().items() if name not in _OUR_FIELDS}
        if fields.keys().isdisjoint({"id", "pattern_id", "source_trace_id"}):
            fields["id"] = document.id
        return RawRow(f"{self._address}/{document.id}", 0, fields)

    def mark(self, documents: Sequence[Any], problems: dict[str, str]) -> None:
        """One write a document, since one failed precondition would fail a whole batch of writes."""
        from google.api_core.exceptions import FailedPrecondition, NotFound
        from google.cloud.firestore import DELETE_FIELD, Client

        for document in documents:
            problem = problems.get(self.row(document).source, DELETE_FIELD)
            done = {"processed": True, "processed_at": datetime.now(UTC).isoformat(), "processing_error": problem}
            with self._translated():
                try:
                    unchanged = Client.write_option(last_update_time=document.update_time)
                    document.reference.update(done, option=unchanged, **self._bounds)
                except (FailedPrecondition, NotFound):
                    log.info("document_changed_meanwhile", document=document.id)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        from google.api_core.exceptions import GoogleAPIError, NotFound, PermissionDenied, Unauthenticated
        from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError

        try:
            yield
        except (DefaultCredentialsError, PermissionDenied, Unauthenticated, NotFound) as error:
            raise InputError(f"{self._address}: {error}") from None
        except (GoogleAPIError, GoogleAuthError) as error:
            raise ServiceUnavailable(f"{self._address} did not answer ({type(error).__name__})") from None


def _plain(value: Any) -> Any:
    """Firestore's own types, as JSON would hold them."""
    from google.cloud.firestore import DocumentReference, GeoPoint
    from google.cloud.firestore_v1.vector import Vector

    if isinstance(value, DocumentReference):
        return value.path
    if isinstance(value, GeoPoint):
        return {"latitude": value.latitude, "longitude": value.longitude}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | Vector) else value
