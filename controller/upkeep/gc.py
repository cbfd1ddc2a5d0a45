"""Freeing staged files that nothing needs. Events and trees are never removed."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from store.errors import StoreError
from store.events import Provisioned
from store.state import AgentState
from store.store import Store

DEFAULT_KEEP = 10


@dataclass
class Collected:
    freed_files: int = 0
    freed_bytes: int = 0
    kept_files: int = 0
    kept_bytes: int = 0
    abandoned_stages: int = 0  # folders left by a provision that was killed


def collect(store: Store, keep: int = DEFAULT_KEEP) -> Collected:
    """Keep each agent's last `keep` revisions, and whatever is still installed. A rehearsal only counts."""
    collected = Collected()
    if not store.on_disk:
        return collected
    with store.files.lock(shared=False):
        needed = _needed(store, keep)
        for entry in store.files.blobs.entries():
            size = entry.stat().st_size
            if entry.name in needed:
                collected.kept_files += 1
                collected.kept_bytes += size
                continue
            collected.freed_files += 1
            collected.freed_bytes += size
            if not store.rehearsal:
                os.unlink(entry)
        # A stage in use holds the lock, so any that is here now has lost its owner.
        for stage in store.files.stages():
            collected.abandoned_stages += 1
            if not store.rehearsal:
                shutil.rmtree(stage)
    store.snapshots.prune()
    return collected


def _needed(store: Store, keep: int) -> set[str]:
    addresses: set[str] = set()
    try:
        for agent in store.log.agents():
            for logged in store.log.read(agent, types=[Provisioned], newest_first=True, limit=keep):
                assert isinstance(logged.event, Provisioned)
                for bundle in logged.event.bundles + logged.event.added:
                    addresses |= {bundle.digest, bundle.clean}
            addresses.update(filter(store.files.has_tree, _installed_trees(store.agent(agent))))
        return {node.sha256 for address in addresses for node in store.files.tree(address).values()}
    except StoreError as error:
        raise StoreError(f"nothing was freed, because what is needed is not known: {error}") from None


def _installed_trees(state: AgentState) -> Iterator[str]:
    """A home may lag many revisions behind. What someone else installed there may name an unknown tree."""
    for history in state.harnesses.values() if state.managed else ():
        for plugin in history.recorded:
            for installation in history.written(plugin):
                yield installation.digest
                yield from (folder.tree for folder in installation.folders if folder.tree)
