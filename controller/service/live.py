"""`--sync live`: start an agent whenever its home is out of date."""

import errno
import os
import time
from dataclasses import dataclass, field, replace

from loguru import logger

from controller.agents import reconcile
from controller.agents.flag import is_enabled
from controller.service.deletion import Deletion
from controller.service.rate_limit import BackOff, Streak
from controller.service.service import Service
from reconcilers.fs.host import Host
from reconcilers.fs.paths import joined, roots_of
from reconcilers.plan.outlook import outlooks_of
from reconcilers.report import Report
from store.errors import HomeBusy
from store.model.events import Configured, Provisioned, Started
from store.model.settings import Settings
from store.model.state import AgentState
from store.store import Store

SETTLE = 0.3  # seconds without new drift, since one change can be several writes
BUSY = 1.0  # seconds until the next try, if another run has the home
CLEARING = 30.0  # seconds without a deletion, if the folder that held a plugin has gone too
REPAIRS = BackOff(first=2, longest=3600, free=3)


@dataclass
class _Repairs:
    streak: Streak = field(default_factory=lambda: Streak(REPAIRS, calm=60))
    restored: bool = False  # by the last one, so if another is needed, someone has undone it
    head: int = 0
    drifted: float = 0  # when drift was last logged


def is_busy(store: Store, settings: Settings) -> bool:
    """Whether another run has the home. Waiting for it would tie up a thread, and hold up a shutdown."""
    try:
        with store.home_lock(settings.home, timeout=0):
            return False
    except HomeBusy:
        return True


class Live:
    """It starts an agent only if the planner has work, so observing our own writes leads to nothing."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._installs: dict[str, float] = {}  # when each is due
        self._repairs: dict[str, _Repairs] = {}
        self._deletions: dict[str, Deletion] = {}

    def reconcile(self, store: Store, state: AgentState) -> float | None:
        """Start the agent if it needs that, or return the seconds until it may be. `state` is freshly observed."""
        if self._may_start(state):
            if _wants_other_plugins(store, state):
                return self._install(store, state)
            if _needs_repair(store, state):
                return self._repair(store, state)
        self._installs.pop(state.name, None)
        self._deletions.pop(state.name, None)
        return None

    def drop(self, agent: str) -> None:
        for pending in (self._installs, self._repairs, self._deletions):
            pending.pop(agent, None)

    def _may_start(self, state: AgentState) -> bool:
        settings = state.settings
        if not state.managed or not settings or settings.sync != "live" or settings.imported:
            return False
        return not self._service.observe_only and os.path.isdir(settings.home)

    def _install(self, store: Store, state: AgentState) -> float | None:
        """It does not wait for a repair's back-off."""
        due = self._installs.setdefault(state.name, time.monotonic() + SETTLE)
        if wait := self._wait(store, state, due):
            return wait
        self.drop(state.name)
        _start(store, state, "live", self._service.host)
        return None

    def _repair(self, store: Store, state: AgentState) -> float | None:
        agent = state.name
        repairs = self._repairs.setdefault(agent, _Repairs())
        if repairs.head != (head := store.log.head(agent)):
            repairs.head, repairs.drifted = head, time.monotonic()
        if wait := repairs.streak.wait or self._wait(store, state, repairs.drifted + SETTLE):
            return wait
        repairs.streak.note()
        contested = repairs.restored and repairs.streak.times > REPAIRS.free
        reports = _start(store, state, "live, contested" if contested else "live", self._service.host)
        changes = (change for report in reports for change in report.changes)
        repairs.restored = any(change.action.cause == "drift" and not change.problem for change in changes)
        if contested:
            logger.warning(
                "{0}: another program keeps undoing its repairs; the next waits {1:g} s (see `plugkeep log {0}`)",
                agent,
                REPAIRS.after(repairs.streak.times),
            )
        return None

    def _wait(self, store: Store, state: AgentState, due: float) -> float:
        """Seconds until a start that is `due` may go ahead, or 0."""
        assert state.settings
        if wait := max(due - time.monotonic(), 0) or self._while_deleting(state):
            return wait
        return BUSY if state.name in self._service.held or is_busy(store, state.settings) else 0

    def _while_deleting(self, state: AgentState) -> float:
        """Seconds to wait before asking again. What we put back under a running `rm -r` would make it fail."""
        assert state.settings
        paths = _installed_paths(state)
        if state.name not in self._deletions:
            if not _has_losses(state, paths):
                return 0
            self._deletions[state.name] = Deletion(_trees(state.settings, paths))
        cleared = not all(os.path.lexists(os.path.dirname(path)) for path in paths)
        if not (wait := self._deletions[state.name].wait(least=CLEARING if cleared else 0)):
            del self._deletions[state.name]
        return wait


def _wants_other_plugins(store: Store, state: AgentState) -> bool:
    """Whether its revision, its settings or the flag changed since its last start."""
    newest = store.log.read(state.name, types=[Started, Provisioned, Configured], newest_first=True, limit=1)
    return not any(
        isinstance(logged.event, Started) and logged.event.enabled == is_enabled(store, state)
        for logged in list(newest)
    )


def _needs_repair(store: Store, state: AgentState) -> bool:
    assert state.settings
    enabled = is_enabled(store, state)
    return any(outlook.has_work for outlook in outlooks_of(state, enabled))


def _installed_paths(state: AgentState) -> set[str]:
    """Each plugin's folders and registries, on the host."""
    assert state.settings
    paths: set[str | None] = set()
    for name in state.settings.harnesses:
        for each in state.harness(name).installed.values():
            paths.update(
                [each.data], (at.path for at in each.folders), (entry.file for entry in each.entries)
            )
    return {joined(state.settings.home, roots_of(state.settings), path) for path in paths if path}


def _has_losses(state: AgentState, paths: set[str]) -> bool:
    assert state.settings
    observed = (state.harness(name).observed for name in state.settings.harnesses)
    kinds = {found.kind for each in observed for seen in each.plugins.values() for found in seen.findings}
    return "missing" in kinds or not all(map(os.path.lexists, paths))


def _trees(settings: Settings, paths: set[str]) -> list[str]:
    """Where a deletion that took one of these may be going on. The rest of a user's own home is not ours to read."""
    inside = f"{settings.home}/"
    tops = {inside + path.removeprefix(inside).split("/")[0] for path in paths if path.startswith(inside)}
    if project := settings.project:
        tops = {project, *(top for top in tops if not f"{project}/".startswith(f"{top}/"))}
    if settings.own:
        moved = (os.path.join(inside, folder) for folder in settings.moved.values())
        return sorted(map(os.path.realpath, {*tops, *moved}))
    return [*sorted(tops), settings.home]


def _start(store: Store, state: AgentState, trigger: str, host: Host) -> list[Report]:
    assert state.settings
    home = state.settings.home

    def require_home(operation: str, path: str) -> None:
        if not os.path.isdir(home):
            raise OSError(errno.ENOENT, "the home is gone", home)
        host.before_effect(operation, path)

    reports = reconcile.start(
        store, state.name, reconcile.Start(trigger), replace(host, before_effect=require_home)
    )
    for report in reports:
        for change in report.changes:
            logger.info(
                "{}: {}: {} {}", state.name, report.status.harness, change.action.plugin, change.result
            )
        for warning in report.warnings:
            logger.warning("{}: {}", state.name, warning)
    return reports
