"""Deciding recorded starts again with today's rules: the names, the plan and the layouts. No home is read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reconcilers.fs.paths import HomePaths
from reconcilers.harnesses import harness
from reconcilers.plan.desired import LAYOUT_VERSION, Desired
from reconcilers.plan.planner import plan
from store.errors import StoreError
from store.model.decision import Action, Wanted
from store.model.events import Intended, Logged, Planned
from store.model.state import AgentState, HarnessState
from store.store import Store
from store.tree import digest

_IN_WORDS = 1  # the layout version of release 0.1.0, whose plans have no names and no fates


class Replayed(NamedTuple):
    """A plan, or an install's layout."""

    logged: Logged
    harness: str
    recorded: tuple[Action, ...] = ()
    today: tuple[Action, ...] = ()
    differs: bool = False
    renamed: tuple[str, ...] = ()  # the plugins whose skills or servers would get other names today
    relaid: tuple[str, ...] = ()  # those whose files or entries would differ


def replay(store: Store, agent: str) -> Iterator[Replayed]:
    """Every plan, and every layout that differs. From the first event on, trusting no snapshot."""
    state = AgentState(agent)
    desired: dict[str, Desired] = {}  # by harness, for its latest plan
    inputs: dict[str, object] = {}
    for logged in store.log.read(agent):
        event = logged.event
        if type(event) is Planned:
            history, circumstances = state.harness(event.harness), event.circumstances
            now = circumstances.enabled, circumstances.cli_version or history.cli_version
            if circumstances.layout_version != _IN_WORDS and (
                history.outdated or inputs.get(event.harness) != now
            ):
                desired[event.harness], inputs[event.harness] = _desired(state, event), now
            yield _plan_again(logged, event, state, desired.get(event.harness))
        elif type(event) is Intended and _is_laid_out_otherwise(
            store, state, event, desired.get(event.harness)
        ):
            yield Replayed(logged, event.harness, differs=True, relaid=(event.plugin,))
        state.apply(event)


def _desired(state: AgentState, event: Planned) -> Desired:
    description = harness(event.harness)
    if not event.circumstances.enabled:
        return Desired(description, HomePaths.of(state), [])
    return Desired.of(
        state, description, state.observed(event.harness).names, event.circumstances.cli_version
    )


def _plan_again(logged: Logged, event: Planned, state: AgentState, desired: Desired | None) -> Replayed:
    history = state.harness(event.harness)
    recorded = history.wanted if event.wanted is None else event.wanted
    if not desired or event.circumstances.layout_version == _IN_WORDS:
        today = plan(harness(event.harness), recorded, history, event.circumstances)
        differs = _outline(event.actions, history) != _outline(today, history)
        return Replayed(logged, event.harness, event.actions, today, differs)
    then = {plugin.name: plugin for plugin in recorded}
    wanted = list(desired.wanted.values())
    if not _is_comparable(state, event.circumstances.layout_version):
        wanted = [_as_hashed_then(plugin, then.get(plugin.name)) for plugin in wanted]
    renamed = tuple(
        each.name for each in wanted if each.name in then and each.renames != then[each.name].renames
    )
    today = plan(harness(event.harness), wanted, history, event.circumstances)
    return Replayed(
        logged, event.harness, event.actions, today, bool(renamed) or today != event.actions, renamed
    )


def _is_comparable(state: AgentState, layout_version: int) -> bool:
    """Whether this release laid it out, on this machine."""
    return layout_version == LAYOUT_VERSION and bool(state.settings and not state.settings.imported)


def _as_hashed_then(today: Wanted, then: Wanted | None) -> Wanted:
    """A layout hash is only a label, and changes with each release that lays anything out differently."""
    if not then or then.layout_hash == today.layout_hash:
        return today
    return today.replace(layout_hash=then.layout_hash)


def _outline(actions: Sequence[Action], history: HarnessState) -> list[tuple[str, str, str]]:
    """All that release 0.1.0 recorded of a decision. It had no cause of its own for an adopted copy."""
    adopted = {name for name in history.recorded if (copy := history.present(name)) and copy.adopted}
    return [(each.kind, each.plugin, "" if each.plugin in adopted else each.cause) for each in actions]


def _is_laid_out_otherwise(store: Store, state: AgentState, event: Intended, desired: Desired | None) -> bool:
    """It can be told only while the plugin's files are staged."""
    history = state.harness(event.harness)
    if event.installation == history.installed.get(event.plugin):
        return False  # a restore, of a layout that was compared when it was installed
    is_ours = _is_comparable(state, history.layout_version)
    if event.installation and desired and event.plugin in desired.bundles and is_ours:
        with suppress(StoreError):
            today = desired.render(event.plugin, store.files, digest).installation
            return not today.is_laid_out_as(event.installation.as_described())
    return False
