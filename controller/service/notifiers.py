"""File system notifications through watchdog, without a thread for each folder."""

import ctypes
import os
import select
import struct
import sys
import threading
import time
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Protocol

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

# Told a folder and the name that changed in it. The name is empty if anything may have, the folder included.
Listener = Callable[[str, str], None]
# Told as well when a name has come or gone.
LISTING = "/"


class Notifier(Protocol):
    def add(self, folder: str) -> None:
        """Watch whichever folder now has this path. Raises `OSError`."""

    def remove(self, folder: str) -> None: ...

    def close(self) -> None: ...


def open_notifier(listener: Listener) -> Notifier:
    system = sys.platform
    if system == "linux":
        return InotifyNotifier(listener)
    return TreeNotifier(listener, _fsevents_observer() if system == "darwin" else None)


class InotifyNotifier:
    """One inotify instance and one thread for all folders.

    watchdog's observer takes a thread for each watch, enters every subfolder of a recursive one, and queues a
    flood of events without limit. So this uses its `inotify_c` bindings, which are not public API;
    `test_watchdog.py` pins what we use of them.
    """

    _HEADER = struct.Struct("iIII")  # watch descriptor, mask, cookie, length of the name

    def __init__(self, listener: Listener) -> None:
        from watchdog.observers import inotify_c

        self._inotify: Any = inotify_c
        self._flags = inotify_c.InotifyConstants
        self._listener = listener
        self._lock = threading.Lock()
        self._descriptors: dict[str, int] = {}
        self._folders: dict[int, tuple[str, ...]] = {}  # one folder may have several paths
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
                self._folders[descriptor] = (*self._folders.get(descriptor, ()), folder)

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
            if others := tuple(each for each in self._folders.pop(descriptor) if each != folder):
                self._folders[descriptor] = others
            else:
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
            if mask & (self._flags.IN_CREATE | self._flags.IN_DELETE | self._flags.IN_MOVE):
                changes.update((folder, LISTING) for folder in folders)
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

    _READS = (events.EVENT_TYPE_OPENED, events.EVENT_TYPE_CLOSED, events.EVENT_TYPE_CLOSED_NO_WRITE)

    def __init__(self, listener: Listener, observer: BaseObserver | None = None) -> None:
        self._listener = listener
        self._root_of: dict[str, str] = {}
        self._watches: dict[str, ObservedWatch] = {}
        self._inodes: dict[str, int] = {}  # of each root, while its watch is of the folder that has that path
        self._observer = observer or Observer()
        self._observer.start()

    def add(self, folder: str) -> None:
        os.stat(folder)
        above = (self._root_of.get(str(path)) for path in (folder, *PurePath(folder).parents))
        root = next(filter(None, above), folder)
        inode = os.stat(root).st_ino
        if self._inodes.get(root) != inode:
            self._unschedule(root)
            self._watches[root] = self._observer.schedule(self, root, recursive=True)
            self._inodes[root] = inode
        self._root_of[folder] = root

    def remove(self, folder: str) -> None:
        root = self._root_of.pop(folder, None)
        if root and root not in self._root_of.values():
            self._unschedule(root)

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.event_type in self._READS or isinstance(event, events.DirModifiedEvent):
            return
        for path in map(os.fsdecode, filter(None, (event.src_path, event.dest_path))):
            if isinstance(event, events.DirDeletedEvent):
                self._inodes.pop(path, None)  # the next folder may get the same number
            self._listener(*os.path.split(path))
            self._listener(os.path.dirname(path), LISTING)
            # What lies below a folder that was moved, or whose events were lost, gets no event of its own.
            inside = f"{path.rstrip('/')}/"
            for folder in list(self._root_of) if event.is_directory else ():
                if f"{folder}/".startswith(inside):
                    self._listener(folder, "")

    def _unschedule(self, root: str) -> None:
        self._inodes.pop(root, None)
        if watch := self._watches.pop(root, None):
            self._observer.unschedule(watch)


def _fsevents_observer() -> BaseObserver:
    """watchdog's own emitter ignores the flags for lost events, and stops when its root is deleted.

    FSEvents follows a path, so a stream that is left running also tells when the root is made again.
    """
    from watchdog.observers.fsevents import FSEventsEmitter

    class Emitter(FSEventsEmitter):
        def queue_events(self, timeout: Any, batch: list[Any]) -> None:  # type: ignore[override]
            for native in batch:
                self.queue_event(_translated(native, self.watch.path))

    return BaseObserver(Emitter)


def _translated(native: Any, root: str) -> events.FileSystemEvent:
    """Only the place matters. What happened there cannot be told from flags that FSEvents has merged."""
    if native.is_root_changed:
        return events.DirDeletedEvent(root)
    if native.must_scan_subdirs or native.is_mount or native.is_unmount:
        return events.EventsLostEvent(root, is_directory=True)
    return (events.DirCreatedEvent if native.is_directory else events.FileModifiedEvent)(native.path)
