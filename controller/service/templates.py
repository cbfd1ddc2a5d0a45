"""Staging a template's edits for the live agents that use it, once they have settled and are valid."""

import os
import posixpath
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from loguru import logger

from controller.bundles.folder import Folder
from controller.bundles.problems import Invalid
from controller.bundles.template_config import CONFIG_NAMES, read_declarations
from controller.bundles.templates import Chain, load_chain
from controller.flag import is_enabled
from controller.revisions import Revising, revising
from controller.service.footprint import Fingerprint, Footprint
from controller.service.service import Service, Watch
from reconcilers.host import Host
from store.errors import PlugkeepError, StoreError
from store.state import AgentState
from store.store import Store
from store.text import some_of

SETTLE = 1.0  # seconds for which no file may have changed

Folders = tuple[str, ...]  # a chain of templates, parent first


@dataclass
class _Followed:
    watch: Watch
    digest: bytes = b""  # of its files, as last seen
    since: float = 0
    complaint: str = ""
    staged: set[str] = field(default_factory=set)  # the agents that have been given that state of its files


class Templates:
    """A chain is read once for all its agents."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._lock = threading.Lock()
        self._followers: dict[str, Folders] = {}
        self._followed: dict[Folders, _Followed] = {}
        service.every(service.resync / 10, "templates", self._check_all, at_once=False)

    def consider(self, store: Store, state: AgentState) -> None:
        if self._service.observe_only or not _follows(store, state):
            self.drop(state.name)
            return
        folders = state.templates
        with self._lock:
            known = self._followers.get(state.name) == folders
            self._followers[state.name] = folders
            if folders not in self._followed:
                watch = Watch(self._service.watcher, lambda _: self._check_soon(folders))
                self._followed[folders] = _Followed(watch)
            if not known:
                self._followed[folders].staged.discard(state.name)
        if not known:
            self._check_soon(folders, delay=0)

    def drop(self, agent: str) -> None:
        with self._lock:
            self._followers.pop(agent, None)

    def _check_all(self, *_: object) -> None:
        for folders in list(self._followed):
            self._check_soon(folders, delay=0)

    def _check_soon(self, folders: Folders, delay: float = SETTLE / 4) -> None:
        self._service.submit(", ".join(folders), "staging", partial(self._check, folders), delay=delay)

    def _check(self, folders: Folders, store: Store, _: Host) -> None:
        with self._lock:
            agents = [agent for agent, used in self._followers.items() if used == folders]
            followed = self._followed.get(folders) if agents else self._followed.pop(folders, None)
        if not followed:
            return
        footprint = _footprint(folders) if agents else Footprint()
        followed.watch.cover(footprint.interests())
        fingerprint = footprint.fingerprint()
        if fingerprint.digest != followed.digest:
            followed.digest, followed.since, followed.staged = fingerprint.digest, time.monotonic(), set()
        if not (behind := [agent for agent in agents if agent not in followed.staged]):
            return
        try:
            if time.monotonic() - followed.since >= SETTLE and _stage(store, folders, behind, fingerprint):
                followed.staged.update(behind)
                followed.complaint = ""
            else:
                self._check_soon(folders, delay=SETTLE / 2)
        except StoreError:
            raise
        except PlugkeepError as error:
            if followed.complaint != str(error):
                followed.complaint = str(error)
                logger.warning("{} is not staged, and its agents keep what they have: {}", folders[-1], error)


def _follows(store: Store, state: AgentState) -> bool:
    settings = state.settings
    if not settings or settings.sync != "live" or settings.paused or settings.imported:
        return False
    return state.managed and bool(state.templates) and is_enabled(store, state)


def _footprint(folders: Folders) -> Footprint:
    """Each config and the bundles that it lists. Whatever else the template holds is not entered."""
    footprint = Footprint()
    for template in map(os.path.realpath, folders):
        footprint.add(template, *CONFIG_NAMES, "skills")
        footprint.add_listing(f"{template}/skills")
        for name in CONFIG_NAMES:
            footprint.add(*posixpath.split(os.path.realpath(f"{template}/{name}")))
        with suppress(Invalid):
            for entry in read_declarations(Path(template)).entries:
                _add_bundle(footprint, template, posixpath.normpath(entry.path))
    return footprint


def _add_bundle(footprint: Footprint, template: str, path: str) -> None:
    if path.startswith(("/", "../")) or path in (".", "..") or "\0" in path:
        return
    top = template
    for name in path.split("/"):
        footprint.add(top, name)
        top = f"{top}/{name}"
    with suppress(OSError, Invalid), Folder(Path(template), path) as bundle:
        footprint.add_listing(top)
        survey = bundle.survey()
        for folder in survey.directories:
            footprint.add_listing(f"{top}/{folder}")
        for file in survey.sizes:
            footprint.add(*posixpath.split(f"{top}/{file}"))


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
            following = [each.name for each in states if _follows(store, each) and each.templates == folders]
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
    content = {"bundles": chain.bundles, "skipped": chain.skipped, "warnings": chain.warnings}
    return changes.revise(agent, "sync", restores=None, **content).changed
