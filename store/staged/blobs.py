"""Staged files, each kept once under its SHA-256."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from store.disk import Syncer, read_chunks, sync_path, write_all
from store.errors import StoreError
from store.staged.stage import Stage
from store.tree import sha256

HOW_TO_HEAL = "to restore it, provision the agent again, or update a plugin that was added"

_NAME = re.compile("[0-9a-f]{64}")


class Blobs:
    """A file appears under its hash only when it is whole and durable."""

    def __init__(self, folder: Path, memory: int = 0) -> None:
        """If newly staged files fit in `memory` bytes, they are installed without being read back."""
        self.folder = folder
        self._prefix = f"{folder}/"
        self._room = memory
        self.remembered: dict[str, bytes] = {}

    def path(self, sha: str) -> str:
        return self._prefix + sha

    def remember(self, sha: str, data: bytes) -> None:
        self._room -= len(data)
        if self._room > 0:
            self.remembered[sha] = data
        else:
            self.remembered.clear()  # a large install would gain little, and needs the memory most

    def entries(self) -> Iterator[os.DirEntry[str]]:
        """Every staged file, in no order. Its name is its hash."""
        with suppress(FileNotFoundError), os.scandir(self.folder) as scan:
            yield from (entry for entry in scan if _NAME.fullmatch(entry.name))

    def chunks(self, sha: str) -> Iterator[bytes]:
        """The file's content. A damaged file raises at its end, so nothing built from it may be in use yet."""
        return iter([self.remembered[sha]]) if sha in self.remembered else self._from_disk(sha)

    def read(self, sha: str) -> bytes:
        return b"".join(self.chunks(sha))

    def size(self, sha: str) -> int:
        try:
            return os.path.getsize(self.path(sha))
        except FileNotFoundError:
            raise self._lost(sha, "missing") from None

    def verify(self, sha: str) -> None:
        for _ in self._from_disk(sha):
            pass

    def intact(self, sha: str) -> bool:
        try:
            self.verify(sha)
        except StoreError:
            return False
        return True

    def holds(self, sha: str, data: bytes) -> bool:
        """As `intact`, for one who has the content. Comparing is faster than hashing."""
        try:
            fd = os.open(self.path(sha), os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            return os.read(fd, len(data) + 1) == data
        finally:
            os.close(fd)

    def _from_disk(self, sha: str) -> Iterator[bytes]:
        try:
            fd = os.open(self.path(sha), os.O_RDONLY)
        except FileNotFoundError:
            raise self._lost(sha, "missing") from None
        try:
            yield from _hashed(read_chunks(fd), hasher := hashlib.sha256())
        finally:
            os.close(fd)
        if hasher.hexdigest() != sha:
            raise self._lost(sha, "damaged")

    def _lost(self, sha: str, how: str) -> StoreError:
        return StoreError(f"staged file {self.path(sha)} is {how}; {HOW_TO_HEAL}")


class BlobStage(Stage):
    """Keeps what it is given in a scratch folder, until `keep` moves it into the store.

    A damaged copy in the store counts as none, so staging the file again replaces it.
    """

    def __init__(self, blobs: Blobs, scratch: Path) -> None:
        super().__init__()
        self._blobs = blobs
        self._scratch = str(scratch)
        self._syncer = Syncer()
        self._seen: set[str] = set()
        self._new: dict[str, str] = {}
        self._written = 0

    def add_bytes(self, data: bytes) -> str:
        sha = sha256(data)
        if self._is_first(sha) and not self._blobs.holds(sha, data):
            self._new[sha] = self._write([data])
            self._blobs.remember(sha, data)
        return sha

    def add_stream(self, chunks: Iterable[bytes]) -> str:
        stream = iter(chunks)
        first, second = next(stream, b""), next(stream, None)
        if second is None:
            return self.add_bytes(first)
        path = self._write(_hashed(chain((first, second), stream), hasher := hashlib.sha256()))
        if self._is_first(sha := hasher.hexdigest()) and not self._blobs.intact(sha):
            self._new[sha] = path
        else:
            os.unlink(path)
        return sha

    def read(self, sha: str) -> bytes:
        if sha in self._blobs.remembered:
            return self._blobs.remembered[sha]
        with open(self._new.get(sha) or self._blobs.path(sha), "rb", buffering=0) as file:
            return file.readall()

    def keep(self) -> None:
        if not self._new:
            return
        self._syncer.flush()
        self._blobs.folder.mkdir(exist_ok=True)
        for sha, path in self._new.items():
            os.rename(path, self._blobs.path(sha))
        self._new.clear()
        sync_path(self._blobs.folder)

    def close(self) -> None:
        self._syncer.discard()

    def _is_first(self, sha: str) -> bool:
        is_first = sha not in self._seen
        self._seen.add(sha)
        return is_first

    def _write(self, chunks: Iterable[bytes]) -> str:
        self._written += 1
        path = f"{self._scratch}/{self._written}"
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            for chunk in chunks:
                write_all(fd, chunk)
            self._syncer.add(fd)
        finally:
            os.close(fd)
        return path


def _hashed(chunks: Iterable[bytes], hasher: "hashlib._Hash") -> Iterator[bytes]:
    for chunk in chunks:
        hasher.update(chunk)
        yield chunk
