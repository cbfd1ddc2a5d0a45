"""Making an earlier revision the wanted one again. It needs no template: the store has the files."""

import os
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from controller.agents import scopes
from controller.agents.moments import Moment, revision_at, revision_numbered
from controller.agents.revisions import Revised, Revising, is_intact, revising
from controller.agents.selection import Selection
from controller.sources.origins import add_arguments, option_arguments
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Scope
from store.model.events import Provisioned
from store.store import Store

_NUMBERING = {"revision", "cause", "restores"}


def rollback(store: Store, targets: dict[str, Provisioned]) -> list[Revised]:
    """Roll back all of these agents, or none."""
    with nullcontext() if store.dry_run else store.files.lock(shared=True):
        intact: set[tuple[str, str]] = set()
        for agent, target in targets.items():
            _require_files(store, agent, target, intact)
        with revising(store) as changes:
            return [_restore(store, changes, agent, target) for agent, target in targets.items()]


def target_of(store: Store, agent: str, to: Moment | None) -> Provisioned | None:
    """The revision at `to`. By default the previous one, so that repeated rollbacks keep going back."""
    if to:
        return revision_at(store, agent, to.until(store, agent))
    current = revision_at(store, agent)
    if not current:
        return None
    for number in range((current.restores or current.revision) - 1, 0, -1):
        target = revision_at(store, agent, revision_numbered(store, agent, number).seq)
        # A revision that only fitted the scopes to other harnesses leaves nothing to undo.
        if target and any(
            getattr(current, key) != value for key, value in _content(store, agent, target).items()
        ):
            return target
    return None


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


def _content(store: Store, agent: str, target: Provisioned) -> dict[str, Any]:
    """The revision's content, with its scopes fitted to the agent's current harnesses."""
    content = {name: value for name, value in vars(target).items() if name not in _NUMBERING}
    then = store.settings(agent, revision_numbered(store, agent, target.revision).seq)
    if now := store.settings(agent):
        content["scopes"] = scopes.settled(target, then or now, now)
    return content


def _restore(store: Store, changes: Revising, agent: str, target: Provisioned) -> Revised:
    content = _content(store, agent, target)
    revised = changes.revise(agent, "rollback", restores=target.restores or target.revision, **content)
    settings = changes.journal(agent).state.settings
    if revised.changed and settings:
        changes.configure(agent, settings.replace(paused=True))
    return revised


def _require_files(store: Store, agent: str, target: Provisioned, intact: set[tuple[str, str]]) -> None:
    for name, bundle in target.wanted.items():
        addresses = bundle.digest, bundle.clean
        if addresses not in intact and not is_intact(bundle, store.files):
            raise PlugkeepError(
                f"cannot roll {agent} back to revision {target.revision}: the store no longer has the files "
                f"of {name} (`plugkeep gc` frees those of old revisions); nothing was changed. "
                f"{_how_to_get_back(agent, bundle, target)}"
            )
        intact.add(addresses)


def _how_to_get_back(agent: str, bundle: Bundle, target: Provisioned) -> str:
    origin = bundle.origin
    if origin.adopted_from:
        words = ["adopt", f"--from={origin.adopted_from}", bundle.name, "--agent", agent]
    elif bundle in target.added:
        source = add_arguments(origin, bundle.chosen_skills, same_commit=True)
        options = option_arguments(bundle)
        scope = target.scopes.get(bundle.name, Scope())
        options += [f"--harness={harness}" for harness in scope.harnesses or ()]
        words = ["add", *source, *options, "--agent", agent]
    else:
        folders = target.templates if all(map(os.path.isabs, target.templates)) else ()  # not the Hub's
        words = ["provision", agent, *(f"--template={folder}" for folder in folders)]
    command = f"`plugkeep {shlex.join(words)}`"
    if origin.url:
        return f"{command} fetches that version again"
    return f"Put that version back in {os.path.join(origin.template or '', origin.path)}, then run {command}"
