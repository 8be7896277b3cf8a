"""The one way that a result is written to a file, so that no command destroys a user's work."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dedupe_lab.core.addresses import is_address
from dedupe_lab.core.errors import DedupeLabError, InputError
from dedupe_lab.core.files import replacing, write_text
from dedupe_lab.core.messages import option

RECEIPTS = ".dedupe-lab"
_STORE_COMPANIONS = (".wal", ".lock", ".turn.lock", ".hnsw", ".hnsw.json", ".lookups")


def is_store_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


@dataclass(frozen=True)
class Writer:
    """Replaces a file only if the same command wrote it and it is unchanged, or by `force`.

    Attributes:
        command: What a file's receipt names, beside its checksum. Receipts lie in a hidden folder next to the files.
        recognizes: Whether a file with no receipt is this command's, as an earlier release's is, or a copy from CI.
        force: Also replace another's file, or an edited one. It never replaces a store or an input.
        sources: The records and labels that the command reads.
        consulted: Its other inputs, such as a policy or a baseline. One that is its own output may be renewed.
        keeps_receipts: False for files that git changes from one checkout to the next.
    """

    command: str
    recognizes: Callable[[Path], bool] = lambda _: False
    force: bool = False
    sources: Sequence[Path] = ()
    consulted: Sequence[Path] = ()
    keeps_receipts: bool = True

    def check(self, path: Path) -> None:
        """Raises InputError if the file may not be written. Call it before the work, too."""
        self._check_protected(path)
        target = _target(path)
        if any(one.exists() and not one.is_file() for one in (path, target)):
            raise InputError(f"{path} is {'a folder' if target.is_dir() else 'not a regular file'}; name a file")
        if not target.exists() or not target.stat().st_size or self.owns(path):
            return
        if _is_among(target, self.consulted):
            raise InputError(f"{path} is an input of this command; write to another file")
        if not self.force:
            was_ours = any(line.endswith(f" {self.command}") for line in self._receipts(target))
            why = "has changed since it was written" if was_ours else f"is not an untouched output of {self.command}"
            raise InputError(f"{path} {why}; write to another place, or replace it with {option('force', True)}")

    def owns(self, path: Path) -> bool:
        """Whether the file is there, just as this command wrote it."""
        target = _target(path)
        if not target.is_file() or is_store_file(target):
            return False
        if receipts := self._receipts(target):
            return self._receipt_for(target) in receipts
        try:
            return self.recognizes(target)
        except (ValueError, LookupError, TypeError, AttributeError, DedupeLabError):
            # It is not even in the format.
            return False

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a scratch path, which takes the file's place only if the block ends well."""
        self.check(path)
        target = _target(path)
        with replacing(target) as scratch:
            yield scratch
            self.check(path)
            new = self._receipt_for(scratch)
            # Both versions count until the new one is in place, so a crash in between blames nobody for an edit.
            self._keep(target, [new, self._receipt_for(target)] if self.owns(path) else [new])
        self._keep(target, [new])

    def adopt(self, path: Path) -> None:
        """Take the file as it now is for this command's own, because all that it holds is kept elsewhere."""
        with suppress(OSError):
            self._keep(_target(path), [self._receipt_for(_target(path))])

    def write_text(self, path: Path, text: str) -> None:
        with self.writing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")

    def append_text(self, path: Path, text: str) -> None:
        """Adding to a user's file is allowed, and so is a pipe."""
        self.check_append(path)
        path.expanduser().parent.mkdir(parents=True, exist_ok=True)
        with path.expanduser().open("a", encoding="utf-8") as file:
            file.write(text)

    def check_append(self, path: Path) -> None:
        self._check_protected(path)
        if _is_among(_target(path), self.consulted):
            raise InputError(f"{path} is an input of this command; write to another file")

    def clear(self, wanted: Iterable[Path], stale: Iterable[Path]) -> None:
        """Delete the files that are about to be written, and those `stale` ones that are this command's own.

        Nothing is deleted unless all that are wanted may be.
        """
        paths = list(wanted)
        for path in paths:
            self.check(path)
        for path in [*paths, *(one for one in stale if self.owns(one) and not _is_among(one, self.sources))]:
            _target(path).unlink(missing_ok=True)
            _receipt_file(_target(path)).unlink(missing_ok=True)

    def _check_protected(self, path: Path) -> None:
        target = _target(path)
        if is_address(str(path)):
            raise InputError("the output is an address; name a file")
        owners = [target, *(Path(str(target).removesuffix(end)) for end in _STORE_COMPANIONS)]
        if any(map(is_store_file, owners)):
            raise InputError(f"{path} is a store or a part of one, which is never overwritten; write to another file")
        if _is_among(target, self.sources):
            raise InputError(f"{path} is the source, or a part of it; write to another file")

    def _receipt_for(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self.command}"

    def _receipts(self, target: Path) -> list[str]:
        file = _receipt_file(target)
        return file.read_text("utf-8", "replace").splitlines() if self.keeps_receipts and file.is_file() else []

    def _keep(self, target: Path, receipts: Sequence[str]) -> None:
        if self.keeps_receipts:
            write_text(_receipt_file(target), "".join(f"{line}\n" for line in receipts))
            write_text(target.parent / RECEIPTS / ".gitignore", "*\n")


def _target(path: Path) -> Path:
    """A link is written through."""
    return path.expanduser().resolve()


def _receipt_file(target: Path) -> Path:
    return target.parent / RECEIPTS / f"{target.name}.sha256"


def _is_among(target: Path, paths: Iterable[Path]) -> bool:
    return target.exists() and any(path.exists() and target.samefile(path) for path in map(_target, paths))
