"""The kernel's news of changed folders, through watchdog, at a cost that does not grow with each folder."""

import ctypes
import os
import select
import struct
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Protocol

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

# Told a folder and the name that changed in it. The name is empty if anything may have, the folder included.
Listener = Callable[[str, str], None]


class Notifier(Protocol):
    def add(self, folder: str) -> None:
        """Watch whichever folder now has this path. Raises `OSError`."""

    def remove(self, folder: str) -> None: ...

    def close(self) -> None: ...


def open_notifier(listener: Listener) -> Notifier:
    return InotifyNotifier(listener) if sys.platform == "linux" else TreeNotifier(listener)


class InotifyNotifier:
    """One inotify instance and one thread for all folders.

    watchdog's observer takes a thread for each watch, enters every subfolder of a recursive one, and queues a
    flood of events without limit. So this uses the bindings beneath it.
    """

    _HEADER = struct.Struct("iIII")  # watch descriptor, mask, cookie, length of the name

    def __init__(self, listener: Listener) -> None:
        from watchdog.observers import inotify_c

        self._inotify: Any = inotify_c
        self._flags = inotify_c.InotifyConstants
        self._listener = listener
        self._lock = threading.Lock()
        self._descriptors: dict[str, int] = {}
        self._folders: dict[int, set[str]] = defaultdict(set)  # one folder may have several paths
        self._fd = _checked(inotify_c.inotify_init())
        os.set_inheritable(self._fd, False)
        self._closing, self._close = os.pipe()
        self._reader = threading.Thread(target=self._read, name="inotify", daemon=True)
        self._reader.start()

    def add(self, folder: str) -> None:
        flags = self._flags
        mask = flags.IN_MODIFY | flags.IN_ATTRIB | flags.IN_CREATE | flags.IN_DELETE | flags.IN_MOVE
        mask |= flags.IN_MOVE_SELF | flags.IN_ONLYDIR | flags.IN_DONT_FOLLOW | flags.IN_EXCL_UNLINK
        with self._lock:
            descriptor = _checked(self._inotify.inotify_add_watch(self._fd, os.fsencode(folder), mask))
            if self._descriptors.get(folder) != descriptor:
                self._drop(folder)
                self._descriptors[folder] = descriptor
                self._folders[descriptor].add(folder)

    def remove(self, folder: str) -> None:
        with self._lock:
            self._drop(folder)

    def close(self) -> None:
        os.close(self._close)
        self._reader.join()
        os.close(self._closing)
        os.close(self._fd)

    def _drop(self, folder: str) -> None:
        if (descriptor := self._descriptors.pop(folder, None)) is not None:
            self._folders[descriptor].remove(folder)
            if not self._folders[descriptor]:
                del self._folders[descriptor]
                self._inotify.inotify_rm_watch(self._fd, descriptor)

    def _read(self) -> None:
        poller = select.poll()
        for fd in (self._fd, self._closing):
            poller.register(fd, select.POLLIN)
        while self._closing not in dict(poller.poll()):
            with self._lock:
                changes = self._changes(os.read(self._fd, 1 << 16))
            for folder, name in changes:
                self._listener(folder, name)
            time.sleep(0.005)  # meanwhile the kernel merges the writes to a busy file

    def _changes(self, data: bytes) -> set[tuple[str, str]]:
        changes: set[tuple[str, str]] = set()
        offset = 0
        while offset < len(data):
            descriptor, mask, _, length = self._HEADER.unpack_from(data, offset)
            offset += self._HEADER.size + length
            name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
            overflowed = mask & self._flags.IN_Q_OVERFLOW
            folders = self._descriptors if overflowed else self._folders.get(descriptor, ())
            changes.update((folder, name) for folder in folders)
        return changes


def _checked(result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    return result


class TreeNotifier(events.FileSystemEventHandler):
    """For macOS, where a watch costs a thread but covers a whole tree without walking it.

    A folder shares the watch of any folder above it that was added first.
    """

    _CHANGES = (
        events.EVENT_TYPE_CREATED,
        events.EVENT_TYPE_DELETED,
        events.EVENT_TYPE_MODIFIED,
        events.EVENT_TYPE_MOVED,
    )

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._root_of: dict[str, str] = {}
        self._watches: dict[str, ObservedWatch] = {}
        self._observer = Observer()
        self._observer.start()

    def add(self, folder: str) -> None:
        os.stat(folder)
        above = (self._root_of.get(str(path)) for path in (folder, *PurePath(folder).parents))
        root = next(filter(None, above), folder)
        if root not in self._watches:
            self._watches[root] = self._observer.schedule(self, root, recursive=True)
        self._root_of[folder] = root

    def remove(self, folder: str) -> None:
        root = self._root_of.pop(folder, None)
        if root and root not in self._root_of.values():
            self._observer.unschedule(self._watches.pop(root))

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.event_type in self._CHANGES and not isinstance(event, events.DirModifiedEvent):
            for path in map(os.fsdecode, filter(None, (event.src_path, event.dest_path))):
                self._listener(*os.path.split(path))
                self._listener(path, "")
