"""Following templates. An edit that has settled is staged for live agents, and logged as drift for the others."""

import threading
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from loguru import logger

from controller.bundles.templates import Chain, load_chain
from controller.flag import is_enabled
from controller.history import looking
from controller.revisions import Revising, revising
from controller.service.footprint import Fingerprint
from controller.service.service import Priority, Service, Watch
from controller.service.template_footprint import template_footprint
from reconcilers.host import Host
from store.errors import PlugkeepError, StoreError
from store.state import AgentState
from store.store import Store
from store.text import some_of

SETTLE = 1.0  # seconds for which no file may have changed

Folders = tuple[str, ...]  # a chain of templates, parent first


class _Use(NamedTuple):
    revision: int
    live: bool
    watched: bool


@dataclass
class _Followed:
    watch: Watch
    users: dict[str, _Use] = field(default_factory=dict)
    fingerprint: Fingerprint | None = None
    since: float = 0  # when its files last changed
    served: dict[str, _Use] = field(default_factory=dict)  # the users that are in step with them as they are


class Templates:
    """A chain is read once for all its agents, and watched while one of them is live or watched."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()
        self._chain_of: dict[str, Folders] = {}
        self._followed: dict[Folders, _Followed] = {}
        service.every(service.resync, "templates", partial(self._resync, False), at_once=False)
        service.every(service.recheck, "watched templates", partial(self._resync, True), at_once=False)

    def consider(self, store: Store, state: AgentState, *, watched: bool) -> None:
        folders = state.templates if is_enabled(store, state) else ()
        if self._chain_of.get(state.name) != folders:
            self.drop(state.name)
        if not folders or not state.revision:
            return
        live = _is_live(state) and not self._service.observe_only
        use = _Use(state.revision.revision, live, watched or live)
        with self._lock:
            self._chain_of[state.name] = folders
            if folders not in self._followed:
                watch = Watch(self._service.watcher, lambda _: self._check_soon(folders))
                self._followed[folders] = _Followed(watch)
            users = self._followed[folders].users
            before, users[state.name] = users.get(state.name), use
        if before != use:
            self._check_soon(folders)

    def drop(self, agent: str) -> None:
        with self._lock:
            if folders := self._chain_of.pop(agent, None):
                del self._followed[folders].users[agent]
        if folders:
            self._check_soon(folders)

    def _resync(self, only_watched: bool, *_: object) -> None:
        for folders, followed in list(self._followed.items()):
            if followed.watch.interests or not only_watched:
                self._check_soon(folders, Priority.BACKGROUND)

    def _check_soon(self, folders: Folders, priority: Priority = Priority.NORMAL) -> None:
        job = partial(self._check, folders)
        self._service.submit(", ".join(folders), "reading", job, priority, delay=SETTLE / 2)

    def _check(self, folders: Folders, store: Store, _: Host) -> None:
        with self._lock:
            if not (followed := self._followed.get(folders)):
                return
            if not (users := dict(followed.users)):
                self._followed.pop(folders).watch.cancel()
                return
        fingerprint = self._refresh(folders, followed, watched=any(use.watched for use in users.values()))
        behind = {agent: use for agent, use in users.items() if followed.served.get(agent) != use}
        if not behind:
            return
        if time.monotonic() - followed.since >= SETTLE and _serve(store, folders, behind, fingerprint):
            followed.served = users
        else:
            self._check_soon(folders)

    def _refresh(self, folders: Folders, followed: _Followed, *, watched: bool) -> Fingerprint:
        before = followed.fingerprint
        if before and watched == bool(followed.watch.interests) and before.holds():
            followed.watch.retry()
            return before
        footprint = template_footprint(folders)
        followed.watch.cover(footprint.interests() if watched else {})
        followed.fingerprint = footprint.fingerprint()
        if not before or before.digest != followed.fingerprint.digest:
            followed.since, followed.served = time.monotonic(), {}
        return followed.fingerprint


def _is_live(state: AgentState) -> bool:
    settings = state.settings
    return bool(state.managed and settings and settings.sync == "live" and not settings.paused)


def _serve(store: Store, folders: Folders, users: dict[str, _Use], fingerprint: Fingerprint) -> bool:
    """False if a file changed meanwhile."""
    live = [agent for agent, use in users.items() if use.live]
    try:
        if live and not _stage(store, folders, live, fingerprint):
            return False
    except StoreError:
        raise
    except PlugkeepError as error:
        logger.warning("{} is not staged, and its agents keep what they have: {}", folders[-1], error)
    templates = looking.Templates(store)
    for agent in users:
        templates.observe(store.agent(agent))
    return True


def _stage(store: Store, folders: Folders, agents: list[str], fingerprint: Fingerprint) -> bool:
    """False, with nothing staged, if a file changed while they were read."""
    with store.files.staging() as stage:
        chain = load_chain(list(map(Path, folders)), stage)
        if not fingerprint.holds():
            return False
        store.files.keep(stage)
        with revising(store) as changes:
            # Asked again now that no one else can write: a rollback may have come in between.
            states = (changes.journal(agent).state for agent in agents)
            following = [each.name for each in states if _is_live(each) and each.templates == folders]
            changed = [agent for agent in following if _revise(changes, agent, chain)]
    if changed:
        logger.info("{} is staged for {}", folders[-1], some_of(changed))
        for warning in (*chain.warnings, *(text for bundle in chain.bundles for text in bundle.warnings)):
            logger.warning("{}: {}", folders[-1], warning)
    return True


def _revise(changes: Revising, agent: str, chain: Chain) -> bool:
    before = changes.current(agent)
    lost = {bundle.name for bundle in before.bundles} - {bundle.name for bundle in chain.bundles}
    broken = [skipped for skipped in chain.skipped if skipped not in before.skipped]
    if lost and broken:  # a slip in an optional plugin must not uninstall it while no one is looking
        raise PlugkeepError(broken[0].reason)
    revised = changes.revise(
        agent, "sync", bundles=chain.bundles, skipped=chain.skipped, warnings=chain.warnings
    )
    return revised.changed
