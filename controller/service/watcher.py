"""Subscriptions to changes in folders. A watch only saves time: whatever it misses, the resync finds."""

import errno
import os
import sys
import threading
from collections.abc import Callable, Container, Mapping

from loguru import logger

from controller.service.notifiers import LISTING, Notifier, open_notifier
from store.db.fingerprints import Fingerprint

# For each folder, the names in it that matter; None for all. `LISTING` matches any name that comes or goes.
Interests = Mapping[str, Container[str] | None]


def interests_in(fingerprint: Fingerprint) -> Interests:
    """Parents come first."""
    names: dict[str, set[str]] = {}
    for path in fingerprint.paths:
        folder, _, name = os.fsdecode(path).rpartition("/")
        names.setdefault(folder or "/", set()).add(sys.intern(name) or LISTING)  # homes have the same names
    shared: dict[frozenset[str], frozenset[str]] = {}  # many folders have the same names, and a set is large
    frozen = ((folder, frozenset(names[folder])) for folder in sorted(names))
    return {folder: shared.setdefault(each, each) for folder, each in frozen}


class Watch:
    """Some folders, each without its subfolders. A folder that is a link is not watched.

    `on_change` is told a name, or "" if anything may have changed. It runs in the watcher's thread, so it should
    only add a name to a queue.
    """

    def __init__(self, watcher: "Watcher", on_change: Callable[[str], None]) -> None:
        self._on_change = on_change
        self.interests: Interests = {}
        self.starved = False  # some folders are not watched, because the system's limit was reached
        self._watcher = watcher

    def cover(self, interests: Interests) -> None:
        """Watch exactly these, parents first. Call it again to take up folders made or replaced since."""
        self._watcher.cover(self, interests)

    def retry(self) -> None:
        if self.starved:
            self.cover(self.interests)

    def tell(self, name: str) -> None:
        with logger.catch(message="a watch failed"):
            self._on_change(name)

    def cancel(self) -> None:
        self.cover({})


class Watcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watches: dict[str, tuple[Watch, ...]] = {}  # by folder; read without the lock
        self._notifier: Notifier | None = None
        self._closed = self._warned = False

    def __len__(self) -> int:
        return len(self._watches)

    def cover(self, watch: Watch, interests: Interests) -> None:
        with self._lock:
            if self._closed:
                return
            before, watch.interests = watch.interests, interests
            for folder in before.keys() - interests.keys():
                self._leave(watch, folder)
            watch.starved = False
            for folder in interests:
                if folder not in before:
                    self._watches[folder] = (*self._watches.get(folder, ()), watch)
                self._arm(watch, folder)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._notifier:
            self._notifier.close()

    def _leave(self, watch: Watch, folder: str) -> None:
        if others := tuple(each for each in self._watches[folder] if each is not watch):
            self._watches[folder] = others
            return
        del self._watches[folder]
        if self._notifier:
            self._notifier.remove(folder)

    def _arm(self, watch: Watch, folder: str) -> None:
        try:
            self._notifier = self._notifier or open_notifier(self._tell)
            self._notifier.add(folder)
        except OSError as error:
            watch.starved |= error.errno in (errno.ENOSPC, errno.EMFILE)
            if watch.starved and not self._warned:
                self._warned = True
                logger.warning(
                    "the system's limit on file watches is used up, so some changes are found only by the resync; "
                    "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances"
                )

    def _tell(self, folder: str, name: str) -> None:
        for watch in self._watches.get(folder, ()):
            names = watch.interests.get(folder, ())
            if not name or (name != LISTING if names is None else name in names):
                watch.tell(name)
