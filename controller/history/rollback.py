"""Making an earlier revision the wanted one again. It needs no template: the store has the files."""

import shlex
from collections.abc import Sequence
from contextlib import nullcontext

from controller.agents import Selection
from controller.history.moments import Moment, revision_at, revision_numbered
from controller.revisions import Revised, Revising, revising
from store.errors import PlugkeepError
from store.events import Provisioned
from store.store import Store

_NUMBERING = {"revision", "cause", "restores"}


def rollback(store: Store, targets: dict[str, Provisioned]) -> list[Revised]:
    """All of these agents, or none."""
    with nullcontext() if store.rehearsal else store.files.lock(shared=True):
        intact: set[str] = set()
        for agent, target in targets.items():
            _require_files(store, agent, target, intact)
        with revising(store) as changes:
            return [_restore(changes, agent, target) for agent, target in targets.items()]


def target_of(store: Store, agent: str, to: Moment | None) -> Provisioned | None:
    """The revision at `to`. Without, the one before the current, or before the one that the current restored."""
    if to:
        return revision_at(store, agent, to.until(store, agent))
    current = revision_at(store, agent)
    number = (current.restores or current.revision) - 1 if current else 0
    return revision_at(store, agent, revision_numbered(store, agent, number).seq) if number else None


def undoing(store: Store, selection: Selection, results: Sequence[Revised]) -> str | None:
    """The command that backs out a rollout which has just been logged."""
    changed = [each.agent for each in results if each.changed and each.before.revision]
    if not changed or not (selection.using or selection.everyone or len(results) > 1):
        return None
    rollout = filter(None, (store.log.last(agent, Provisioned) for agent in changed))
    before = min(logged.seq for logged in rollout) - 1
    same_templates = all(each.before.templates == each.after.templates for each in results)
    agents = ["--using", selection.using] if selection.using and same_templates else changed
    agents = ["--all"] if selection.everyone else agents
    return shlex.join(["plugkeep", "rollback", *agents, "--to", str(before)])


def _restore(changes: Revising, agent: str, target: Provisioned) -> Revised:
    content = {name: value for name, value in target if name not in _NUMBERING}
    revised = changes.revise(agent, "rollback", restores=target.restores or target.revision, **content)
    settings = changes.journal(agent).state.settings
    if revised.changed and settings:
        changes.configure(agent, settings.model_copy(update={"paused": True}))
    return revised


def _require_files(store: Store, agent: str, target: Provisioned, intact: set[str]) -> None:
    for name, bundle in target.wanted.items():
        for address in {bundle.digest, bundle.clean} - intact:
            hashes = {node.sha256 for node in store.files.tree(address).values() if node.sha256}
            if not all(map(store.files.blobs.intact, hashes)):
                raise PlugkeepError(
                    f"cannot roll {agent} back to revision {target.revision}: the store no longer has the files "
                    f"of {name} (`plugkeep gc` frees those of old revisions); nothing was changed"
                )
            intact.add(address)
