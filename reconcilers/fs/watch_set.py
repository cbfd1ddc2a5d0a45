"""The paths that a result depends on: what to watch, and what to `stat` to know that it still holds."""

import os
import posixpath
from collections.abc import Iterable

from store.db.fingerprints import Fingerprint, FingerprintBuilder

MAX_PATHS = 200_000
_MAX_DEPTH = 200  # steps of one route, links included


class WatchSet:
    """Add a path before reading it. It is examined at once, so that any later change shows in the fingerprint.

    Paths are absolute and on the host. A `Home` adds everything that it reads to its host's watch set.
    """

    def __init__(self, ignoring: Iterable[str] = (), limit: float = MAX_PATHS) -> None:
        self.complete = True  # false if something that no `stat` shows may have affected the result
        self._limit = limit
        self._seen = set(ignoring)
        self._builder = FingerprintBuilder()
        self._routes: dict[str, str] = {"/": "/"}
        self._aliases: dict[str, str] = {}  # the real path of each folder that was opened under another

    def add(self, folder: str, *names: str) -> None:
        """These names in the folder matter, whether or not they exist."""
        real = self._aliases.get(folder, folder).rstrip("/")
        for name in names:
            if name != "." and (path := f"{real}/{name}") not in self._seen:
                if len(self._seen) >= self._limit or "\0" in path:
                    self.complete = False
                    return
                self._seen.add(path)
                self._builder.add(os.fsencode(path))

    def add_listing(self, folder: str) -> None:
        """Any name that comes or goes in the folder matters."""
        self.add(folder, "")

    def add_subfolder(self, folder: str, name: str) -> None:
        """One that is opened without following a link."""
        self.add(folder, name)
        if real := self._aliases.get(folder):
            self._aliases[f"{folder}/{name}"] = posixpath.join(real, name)

    def add_route(self, path: str) -> None:
        """Every step on the way to `path` matters, through any links. Only for a path that is trusted."""
        if (real := self._follow(path, _MAX_DEPTH)) != path:
            self._aliases[path] = real

    def give_up(self) -> None:
        """Take no more paths, since the result will not be reused."""
        self.complete, self._limit = False, 0

    def fingerprint(self) -> Fingerprint:
        self._builder.settled &= self.complete
        return self._builder.build()

    def _follow(self, path: str, depth: int) -> str:
        if path in self._routes:
            return self._routes[path]
        if not depth:
            self.complete = False
            return path
        above, name = posixpath.split(path)
        folder = self._follow(above, depth - 1)
        real = self._routes[path] = posixpath.normpath(posixpath.join(folder, name))
        if name not in ("", ".", ".."):
            self.add(folder, name)
            try:
                target = os.readlink(real)
            except (OSError, ValueError):
                return real
            real = self._routes[path] = self._follow(posixpath.join(folder, target), depth - 1)
        return real
