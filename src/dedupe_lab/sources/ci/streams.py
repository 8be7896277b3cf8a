"""Opens a CI file, packed or not, as text within the limits."""

import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO
from zipfile import BadZipFile

from dedupe_lab.core.errors import InputError
from dedupe_lab.core.files import reading
from dedupe_lab.text.secrets import SECRET

MAX_LOG_BYTES = 1_000_000_000
MAX_XML_BYTES = 200_000_000
_HEAD_BYTES = 1 << 16
_WESTERN_XML = re.compile(r"(?i)<\?xml[^>]{0,60}encoding=.(?:iso-8859-1|latin-?1|windows-1252|cp1252)['\"]")
_CHUNK = 1 << 18
_KEY_CHARACTERS = 20_000
# To its end or, if that is missing, through the lines that a key consists of.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    rf"(?:(?:(?!-----|##\[)[\s\S]){{0,{_KEY_CHARACTERS}}}-----END [A-Z ]{{0,50}}-----"
    r"|(?:\n.*(?:[A-Za-z0-9+/=]{24}|Proc-Type:|DEK-Info:).*|\n(?:\S+Z)? ?(?=\n))*)"
)


class Limited(io.RawIOBase):
    """A packed file's size is known only as it is read."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, source: str, size: int) -> None:
        self._file, self._source, self._size, self._read = file, source, size, 0
        self.limit(MAX_LOG_BYTES, "a log")

    def limit(self, most: int, what: str) -> None:
        self._most, self._what = most, what
        self._check()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._read += len(data)
        self._check()
        return len(data)

    def _check(self) -> None:
        if max(self._size, self._read) > self._most:
            raise InputError(f"{self._source}: over the limit of {self._most:,} bytes for {self._what}")


@contextmanager
def as_text(file: IO[bytes], source: str, size: int, encoding: str) -> Iterator[tuple[str, TextIO, Limited]]:
    """Gives the start of the text, by which its format is told, and then all of it."""
    with reading(Path(source), encoding):
        try:
            is_packed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            limited = Limited(gzip.GzipFile(fileobj=file) if is_packed else file, source, size)
            buffered = io.BufferedReader(limited, _HEAD_BYTES)
            # Tools print any bytes into a log, and none of them may stop its reading.
            head = buffered.peek().decode(encoding, errors="replace")
            if head[:400].count("\0") > min(100, len(head) // 4):
                raise UnicodeError
            if _WESTERN_XML.match(head):
                encoding = "cp1252"
            yield head, io.TextIOWrapper(buffered, encoding, errors="replace"), limited
        except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, BadZipFile):
            raise InputError(f"{source}: the packed data is damaged or cut short; download it again") from None


def chunks_of(file: TextIO) -> Iterator[str]:
    """Whole lines, many at a time. A private key goes here, before an excerpt can cut off the line that marks it."""
    while chunk := file.read(_CHUNK):
        if "PRIVATE KEY" in chunk[-_KEY_CHARACTERS:]:
            chunk += file.read(_KEY_CHARACTERS)
        chunk += file.readline(_CHUNK)
        chunk = _PRIVATE_KEY.sub(SECRET, chunk) if "PRIVATE KEY" in chunk else chunk
        yield chunk if chunk.endswith("\n") else chunk + "\n"
