"""Validating templates and staging their bundles for agents. A failure changes nothing."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from controller.agents.authority import authority_of
from controller.agents.flag import IGNORED, is_enabled
from controller.agents.followed import Reading, TemplateChain
from controller.agents.inheritance import enter_home
from controller.agents.revisions import Revised, Revising, counted, require_not_switched_off, revising
from controller.agents.settings import Options, configure, with_usual_harnesses
from controller.agents.switching import left_behind
from controller.bundles.templates import folder_of, load_chain
from controller.hints import command_for
from reconcilers.fs.host import Host
from store.errors import PlugkeepError, UsageError
from store.model.settings import Settings
from store.model.state import AgentState
from store.notice import Notice
from store.staged.stage import Stage
from store.store import Store
from store.text import printable, some_of


class Provision(NamedTuple):
    templates: Sequence[Path] = ()  # parent first; none: each agent's own, read again
    options: Options = Options()
    replace: bool = False  # other templates may drop plugins
    switch_on: bool = False
    cause: str = "provision"


class _Order(NamedTuple):
    agent: str
    settings: Settings
    chain: TemplateChain
    enabled: bool
    old_home: str | None  # if the agent moves to another
    state: AgentState


def provision(store: Store, agents: Sequence[str], request: Provision, host: Host) -> list[Revised]:
    if request.switch_on:
        require_not_switched_off(store)
    orders = [
        _order(store, store.agent(name), request, host) for name in counted(agents, "looking", host.progress)
    ]
    chains = list(dict.fromkeys(order.chain for order in orders if order.enabled))
    with store.files.staging() as stage, ExitStack() as locks:
        readings = {
            chain: chain.read(store, stage, host) for chain in counted(chains, "staging", host.progress)
        }
        for home in sorted({order.old_home for order in orders if order.old_home}):
            locks.enter_context(store.home_lock(home))
        store.files.keep(stage)
        with revising(store, host.progress) as changes:
            if request.switch_on:
                changes.switch_on()
            results = [
                _revise(changes, order, readings.get(order.chain), request, host)
                for order in counted(orders, "provisioning", host.progress)
            ]
    for order, revised in zip(orders, results, strict=True):
        if reading := readings.pop(order.chain, None):  # said once, however many agents have it
            revised.warnings += order.chain.remarks(reading)
        owner = authority_of(order.settings).owner
        if owner and revised.after.wanted and not is_enabled(store, changes.journal(order.agent).state):
            revised.warnings.append(
                f"{order.agent} gets these only from a start with hub.agent_plugins on in {owner}'s Hub"
            )
    return results


def _order(store: Store, state: AgentState, request: Provision, host: Host) -> _Order:
    old = state.settings if state.managed or _is_taken_back(state, request) else None
    options = (
        with_usual_harnesses(store, state.name, request.options, host)
        if request.templates
        else request.options
    )
    settings = configure(state.name, old, options, host).replace(paused=False)
    named = tuple(map(_template_path, request.templates))
    if not named and not old:
        raise UsageError(f"{state.name} is a new agent: give its --template")
    authority = authority_of(settings)
    chain = authority.templates(state, named)
    if named and authority.owner:
        settings = settings.replace(scion_templates=chain.templates)
    # An owner holds staged plugins back from a start by itself while its flag is off.
    enabled = bool(authority.owner) or request.switch_on or is_enabled(store, state)
    old_home = old.home if old and old.home != settings.home else None
    return _Order(state.name, settings, chain, enabled, old_home, state)


def _is_taken_back(state: AgentState, request: Provision) -> bool:
    """A forgotten agent that its owner still has is managed again when it is provisioned by name alone."""
    settings = state.settings
    return bool(
        settings
        and authority_of(settings).owner
        and not (settings.imported or state.deleted or request.options.home)
    )


def _template_path(template: Path) -> str:
    path = os.path.abspath(folder_of(template.expanduser()))
    if printable(path) != path:
        raise PlugkeepError(
            f"agent plugins: template {printable(path)}: its path has a control character or is not UTF-8; rename it"
        )
    if not os.path.isdir(path):
        raise PlugkeepError(f"agent plugins: template {path} is not a folder")
    return path


def _revise(
    changes: Revising, order: _Order, reading: Reading | None, request: Provision, host: Host
) -> Revised:
    state = changes.journal(order.agent, order.state).state
    old = state.settings if state.managed else None
    changes.configure(order.agent, order.settings)
    if order.enabled and reading:
        revised = changes.revise(
            order.agent,
            request.cause,
            templates=order.chain.templates,
            bundles=reading.bundles,
            skipped=reading.skipped,
            warnings=reading.warnings,
        )
        if not request.replace:
            _require_nothing_dropped(revised)
        revised.unusable = [entry.reason for entry in reading.unusable]
        warnings = [
            *reading.warnings,
            *(warning for bundle in reading.bundles for warning in bundle.warnings),
        ]
    else:
        # What was staged while the experiment was on stays, for when it is on again.
        staged = changes.current(order.agent)
        revised = changes.revise(
            order.agent,
            request.cause,
            templates=staged.templates if staged.bundles else order.chain.templates,
        )
        again = (
            "provision again" if revised.after.templates == order.chain.templates else "give --template again"
        )
        hint = f"run `plugkeep experiment on`, then {again}"
        warnings = [f"{IGNORED} ({hint})"] if _declares_plugins(order.chain.templates) else []
    enter_home(changes.journal(order.agent), host, replace=request.replace)
    support = order.settings.support
    if support and support.refusal and support.harness in order.settings.harnesses and revised.after.wanted:
        warnings.append(support.refusal)
    revised.warnings += (Notice.of(each).reworded(f"agent_plugins: {each}") for each in warnings)
    added = {bundle.name for bundle in revised.after.added}
    revised.warnings += (
        f'the added plugin "{bundle.name}" hides the template\'s; '
        f"`{command_for(order.agent, 'remove', bundle.name)}` uncovers it"
        for bundle in revised.after.bundles
        if bundle.name in added
    )
    revised.warnings += left_behind(old, changes.journal(order.agent).state)
    return revised


def _require_nothing_dropped(revised: Revised) -> None:
    dropped = [name for name, verdict in revised.plugins().items() if verdict == "dropped"]
    if dropped and revised.before.templates != revised.after.templates:
        had = some_of([os.path.basename(template) for template in revised.before.templates])
        raise PlugkeepError(
            f"{revised.agent} would lose {some_of(dropped)}, which it has from {had}; "
            "name that template too, or pass --replace"
        )


def _declares_plugins(templates: Sequence[str]) -> bool:
    try:
        return load_chain(list(map(Path, templates)), Stage()).declared
    except PlugkeepError:
        return True
