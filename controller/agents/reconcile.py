"""Starting and observing an agent: the engine, run for each of its harnesses under its home's lock."""

from collections.abc import Sequence
from typing import NamedTuple

from controller.agents.authority import authority_of
from controller.agents.environment import moved_folders, own_home
from controller.agents.flag import IGNORED_AT_START, is_enabled
from controller.agents.inheritance import enter_home
from controller.agents.leftovers import take_over_leftovers
from controller.agents.locking import holding
from controller.agents.projects import among_projects
from reconcilers import engine
from reconcilers.budget import DEFAULT_BUDGET, Budget
from reconcilers.fs.host import Host
from reconcilers.harnesses import harness
from reconcilers.observe.borrowing import lenders_first
from reconcilers.observe.placement import placed
from reconcilers.report import Report
from reconcilers.target import Target
from store.journal import Journal
from store.locks import HOME_TIMEOUT
from store.model.decision import Status
from store.model.events import Configured
from store.model.state import AgentState
from store.store import Store


class Start(NamedTuple):
    trigger: str = "start"
    budget: float = DEFAULT_BUDGET
    repair: bool = False


def start(store: Store, agent: str, request: Start, host: Host) -> list[Report]:
    """One start. What happens to a plugin is in the reports, never an exception."""
    with holding(store, agent) as journal:
        terms = authority_of(journal.state.settings).before_start(journal, host)
        if terms.refusal:
            return [_untouched(journal.state, terms.refusal)]
        _follow_moved_folders(journal, host)
        assert journal.state.settings
        enabled = is_enabled(store, journal.state)
        order = engine.Request(enabled, request.trigger, request.repair, terms.cli_version)
        reports = reconcile(journal, journal.state.settings.harnesses, order, request.budget, host)
        if not enabled and journal.state.bundles:
            reports[0].warnings.insert(0, IGNORED_AT_START.format(installer=journal.state.settings.installer))
        return reports


def observe(store: Store, agent: str, host: Host, timeout: float = HOME_TIMEOUT) -> AgentState:
    """Observe the agent's home and log what is new. Gives its state with that in it."""
    with holding(store, agent, timeout) as journal:
        authority = authority_of(journal.state.settings)
        if not authority.before_observe(journal, host):
            return journal.state
        _follow_placement(journal, host)
        assert journal.state.settings
        for name in lenders_first(journal.state.settings.harnesses, journal.state.settings):
            with Target(journal, harness(name), host) as target:
                # An owner's installs are logged by `before_observe`, together with the start that made them.
                engine.observe(target, enabled=is_enabled(store, journal.state), adopt=not authority.owner)
        return journal.state


def reconcile(
    journal: Journal, harnesses: Sequence[str], request: engine.Request, seconds: float, host: Host
) -> list[Report]:
    if harnesses:
        enter_home(journal, host, replace=False)
        _follow_placement(journal, host)
        take_over_leftovers(journal, host)
    budget = Budget(seconds, host.clock)

    def run(name: str) -> Report:
        with Target(journal, harness(name), host) as target:
            return engine.start(target, request, budget)

    assert journal.state.settings
    reports = {name: run(name) for name in lenders_first(harnesses, journal.state.settings)}
    # In a shared skills folder, one harness may have been blocked by files that another has now removed.
    if not journal.store.dry_run and any(report.changes for report in reports.values()):
        for name in filter(reports.__contains__, journal.state.settings.shared_skills):
            if not reports[name].converged:
                reports[name] = run(name).after(reports[name])
    return [reports[name] for name in harnesses]


def _untouched(state: AgentState, why: str) -> Report:
    assert state.settings
    name = state.settings.harnesses[0]
    return Report(state.name, state.harness(name).status or Status(harness=name), [], [why])


def _follow_moved_folders(journal: Journal, host: Host) -> None:
    """Only variables that are set count: a service's environment may lack one that the user's shell has."""
    settings = journal.state.settings
    if settings and settings.own and settings.home == own_home(host):
        moved = settings.moved | moved_folders(host, settings.harnesses)
        if moved != settings.moved:
            journal.record(Configured(settings=settings.replace(moved=moved)))


def _follow_placement(journal: Journal, host: Host) -> None:
    assert journal.state.settings
    settings = placed(journal.state.settings, host)
    if settings.project:
        settings = among_projects(journal.store, settings)
    if settings != journal.state.settings:
        journal.record(Configured(settings=settings))
