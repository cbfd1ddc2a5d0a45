"""The de-duplicating queue between triggers and work, and the threads that empty it."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

MAX_WORKERS = 64
RESERVED = 16  # of them, for urgent jobs
SPARE_WORKERS = 4  # kept while there is nothing to do


class Priority(IntEnum):
    URGENT = 0  # someone is waiting: it begins at once
    NORMAL = 1
    BACKGROUND = 2


# Seconds for which the newest job keeps its turn against one of each priority, times the number in hand: on an
# overloaded machine every job is slow, and more threads would make it worse.
TURN = {Priority.URGENT: 0.0, Priority.NORMAL: 0.1, Priority.BACKGROUND: 1.0}


class Key(NamedTuple):
    agent: str
    kind: str


class WorkQueue:
    """An agent has one job at a time, and one waiting job of each kind.

    Threads share one interpreter, so jobs are quickest when they take turns. Only an urgent job, or one behind
    a slow job, gets a thread beside the others. A job must not raise. A thread calls `on_leaving` as it ends.
    """

    def __init__(self, on_leaving: Callable[[], None]) -> None:
        self._on_leaving = on_leaving
        self._changed = threading.Condition()
        self._waiting: list[OrderedDict[Key, Callable[[], None]]] = [OrderedDict() for _ in Priority]
        self._began: dict[str, float] = {}  # for each agent with a job in hand
        self._workers = self._spare = 0
        self._open = False

    def __len__(self) -> int:
        return sum(map(len, self._waiting))

    def add(self, key: Key, job: Callable[[], None], priority: Priority) -> None:
        """It replaces a waiting job of the same key, and keeps the better place of the two."""
        with self._changed:
            for level in Priority:
                if key in self._waiting[level]:
                    if level > priority:
                        del self._waiting[level][key]
                    priority = min(level, priority)
            self._waiting[priority][key] = job
            self._changed.notify()

    def start(self) -> None:
        with self._changed:
            self._open = True
            for _ in range(SPARE_WORKERS):
                self._hire()

    def stop(self) -> None:
        """Returns when the jobs in hand are finished. Waiting ones never run."""
        with self._changed:
            self._open = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._workers)

    def _hire(self) -> None:
        self._workers += 1
        self._spare += 1
        threading.Thread(target=self._work, name="worker", daemon=True).start()

    def _work(self) -> None:
        try:
            finished = None
            while taken := self._take(finished):
                finished, job = taken
                job()
            self._on_leaving()
        finally:
            with self._changed:
                self._workers -= 1
                self._changed.notify_all()

    def _take(self, finished: str | None) -> tuple[str, Callable[[], None]] | None:
        """The next job and its agent; None when this thread should end."""
        with self._changed:
            if finished is not None:
                del self._began[finished]
                self._spare += 1
            while self._open and not (taken := self._pop()) and self._spare <= SPARE_WORKERS:
                self._changed.wait(TURN[Priority.NORMAL] / 4 if len(self) else None)
            self._spare -= 1
            if not self._open or not taken:
                return None
            self._began[taken[0]] = time.monotonic()
            if not self._spare and self._workers < MAX_WORKERS:
                self._hire()
            elif len(self):
                self._changed.notify()
            return taken

    def _pop(self) -> tuple[str, Callable[[], None]] | None:
        newest = time.monotonic() - max(self._began.values(), default=-math.inf)
        crowded = len(self._began) >= MAX_WORKERS - RESERVED
        for priority, waiting in zip(Priority, self._waiting, strict=True):
            if newest < TURN[priority] * len(self._began) or (crowded and priority is not Priority.URGENT):
                break
            for key in waiting:
                if key.agent not in self._began:
                    return key.agent, waiting.pop(key)
        return None
