"""A file that came as the body of a request."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from dedupe_lab.core.errors import InputError

UNNAMED = "upload"
_PLAIN_NAME = re.compile(r"\w[\w .,@+()-]*")
_NAME_BYTES = 200
_PACKED_TABLES = (".parquet", ".xlsx")
# XML, a gzip file or a zip archive.
_NEEDS_NO_LINES = re.compile(rb"(?:\xef\xbb\xbf)?\s*<|\x1f\x8b|PK")


@dataclass(frozen=True)
class Upload:
    """A file's content that came with no path. `name` is only a label, whose ending may tell the format."""

    file: IO[bytes]
    name: str

    def __post_init__(self) -> None:
        if not _PLAIN_NAME.fullmatch(self.name) or len(self.name.encode()) > _NAME_BYTES:
            raise InputError(f"name must be a plain file name of up to {_NAME_BYTES} bytes, such as build.log")
        if Path(self.name).suffix.lower() in _PACKED_TABLES:
            raise InputError(
                f"{self.name}: this format can unpack to any size, so it is not taken; send CSV or JSON Lines"
            )

    def __str__(self) -> str:
        return self.name

    def checksum(self) -> str:
        hashed = hashlib.sha256()
        while chunk := self.file.read(1 << 20):
            hashed.update(chunk)
        self.file.seek(0)
        return hashed.hexdigest()

    def check_has_lines(self) -> None:
        """A slip with curl must not be stored as a failure, which would be a known one from then on."""
        self.file.seek(0)
        start = self.file.read(1 << 20)
        if b"\n" not in start and not _NEEDS_NO_LINES.match(start):
            raise InputError(
                f"{self.name}: the body is neither records nor a log, since it has no line ends. With curl, write "
                "`--data-binary @FILE`: with no @ it sends only the file's name, and -d removes the line ends"
            )
