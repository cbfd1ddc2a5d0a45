"""`--sync live`: a start, by itself, whenever an agent's home is not as it should be."""

import errno
import os
import time
from dataclasses import dataclass, field, replace
from functools import partial

from loguru import logger

from controller import starting
from controller.flag import is_enabled
from controller.service.pace import BackOff, Streak
from controller.service.service import Service
from reconcilers.host import Host
from reconcilers.planner import has_effect, plan
from reconcilers.report import Report
from store.decision import Circumstances
from store.events import Configured, Provisioned, Started
from store.settings import Settings
from store.state import AgentState
from store.store import HomeBusy, Store

SETTLE = 0.3  # seconds without new drift, so that a folder that is being deleted is not restored halfway
CLEARING = 30.0  # the same, if the home itself may be being deleted, most of which we do not watch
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
        with store.home_lock(settings.home, patience=0):
            return False
    except HomeBusy:
        return True


class Live:
    """It starts an agent only if the planner has work, so looking at our own writes leads to nothing."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._repairs: dict[str, _Repairs] = {}

    def consider(self, store: Store, state: AgentState) -> None:
        """`state` has just been observed."""
        agent = state.name
        if not self._may_start(state):
            return
        if _wants_other_plugins(store, state):
            # A kind of its own, so that it does not wait behind a repair that is backing off.
            self._service.submit(agent, "install", partial(self._install, agent), delay=SETTLE)
        elif _needs_repair(store, state):
            repairs = self._repairs.setdefault(agent, _Repairs())
            if repairs.head != (head := store.log.head(agent)):
                repairs.head, repairs.drifted = head, time.monotonic()
            self._repair_in(agent, SETTLE)

    def drop(self, agent: str) -> None:
        self._repairs.pop(agent, None)

    def _may_start(self, state: AgentState) -> bool:
        settings = state.settings
        if not state.managed or not settings or settings.sync != "live" or settings.imported:
            return False
        return not self._service.observe_only and os.path.isdir(settings.home)

    def _repair_in(self, agent: str, seconds: float) -> None:
        self._service.submit(agent, "repair", partial(self._repair, agent), delay=seconds)

    def _install(self, agent: str, store: Store, host: Host) -> None:
        state = store.agent(agent)
        if self._may_start(state) and _wants_other_plugins(store, state) and self._is_free(store, state):
            self.drop(agent)
            _start(store, state, "live", host)

    def _repair(self, agent: str, store: Store, host: Host) -> None:
        if not (repairs := self._repairs.get(agent)):
            return
        state = store.agent(agent)
        settles = repairs.drifted + (CLEARING if _is_being_cleared(state) else SETTLE)
        if (wait := max(repairs.streak.wait, settles - time.monotonic())) > 0:
            self._repair_in(agent, min(wait, 10))
            return
        if not (self._may_start(state) and _needs_repair(store, state) and self._is_free(store, state)):
            return
        repairs.streak.note()
        contested = repairs.restored and repairs.streak.times > REPAIRS.free
        reports = _start(store, state, "live, contested" if contested else "live", host)
        changes = (change for report in reports for change in report.changes)
        repairs.restored = any(change.action.cause == "drift" and not change.problem for change in changes)
        if contested:
            logger.warning(
                "{0}: another program keeps undoing its repairs; the next waits {1:g} s (see `plugkeep log {0}`)",
                agent,
                REPAIRS.after(repairs.streak.times),
            )

    def _is_free(self, store: Store, state: AgentState) -> bool:
        """If it is not, the agent is considered again once it is."""
        assert state.settings
        if state.name in self._service.held or is_busy(store, state.settings):
            self._service.submit(state.name, "wait", partial(self._reconsider, state.name), delay=1)
            return False
        return True

    def _reconsider(self, agent: str, store: Store, _: Host) -> None:
        self.consider(store, store.agent(agent))


def _wants_other_plugins(store: Store, state: AgentState) -> bool:
    """Whether its revision, its settings or the flag changed since its last start."""
    newest = store.log.read(state.name, types=[Started, Provisioned, Configured], newest_first=True, limit=1)
    return not any(
        isinstance(logged.event, Started) and logged.event.enabled == is_enabled(store, state)
        for logged in list(newest)
    )


def _needs_repair(store: Store, state: AgentState) -> bool:
    assert state.settings
    staged = state.bundles.values() if is_enabled(store, state) else ()
    for history in map(state.harness, state.settings.harnesses):
        if {each.digest for each in history.wanted} != {each.digest for each in staged}:
            return True  # the revision was made while its last start was under way
        actions = plan(history.wanted, history.observed, history, Circumstances(budget=1))
        if any(has_effect(action, history) for action in actions):
            return True
    return False


def _is_being_cleared(state: AgentState) -> bool:
    """Whether more than a plugin has gone: the folder that held it has too."""
    assert state.settings
    installed = (each for name in state.settings.harnesses for each in state.harness(name).installed.values())
    paths = (path for each in installed for path in (each.data, *(placed.path for placed in each.folders)))
    holders = {os.path.dirname(path) for path in paths if path}
    return not all(os.path.lexists(os.path.join(state.settings.home, holder)) for holder in holders)


def _start(store: Store, state: AgentState, trigger: str, host: Host) -> list[Report]:
    assert state.settings
    home = state.settings.home

    def require_home(operation: str, path: str) -> None:
        if not os.path.isdir(home):
            raise OSError(errno.ENOENT, "the home is gone", home)
        host.before_effect(operation, path)

    reports = starting.start(
        store, state.name, starting.Start(trigger), replace(host, before_effect=require_home)
    )
    for report in reports:
        for change in report.changes:
            logger.info(
                "{}: {}: {} {}", state.name, report.status.harness, change.action.plugin, change.result
            )
        for warning in report.warnings:
            logger.warning("{}: {}", state.name, warning)
    return reports
