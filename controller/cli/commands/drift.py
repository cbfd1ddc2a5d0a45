"""`plugkeep drift`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click

from controller.agents.flag import is_enabled
from controller.agents.reconcile import observe
from controller.agents.selection import Selection
from controller.cli import options as shared
from controller.cli.advice import say_fixes
from controller.cli.drift_table import AGENTS_SHOWN, print_drift
from controller.cli.output import count, is_verbose, print_json, say, say_patch, warn
from controller.history.causes import Key, rejection
from controller.history.diagnosis.incidents import incidents
from controller.history.diagnosis.problems import Problem, named, problems_of
from controller.history.drift import Drift, Place, drift_of
from controller.history.fixes import Fix, Remedy, following, remedy, together
from controller.history.health import Table, removing
from controller.history.looking import Templates, is_here
from controller.history.supplies import checked_health
from reconcilers.fs.host import Host
from store.errors import HomeBusy
from store.model.settings import Settings
from store.model.state import AgentState
from store.notice import Notice
from store.store import Store
from store.text import some_of


@dataclass
class _Drifted:
    """All that is to be said of one agent."""

    settings: Settings
    has_templates: bool
    rows: list[Drift]
    problems: list[Problem]
    hindrances: list[tuple[Key, Notice]]
    remedy: Remedy | None
    patches: dict[Place, str]


@click.command()
@shared.agents_argument
@click.option("--diff", "with_diff", is_flag=True, help="Show what each edit changed.")
@shared.json_option
def drift(selection: Selection, with_diff: bool, as_json: bool) -> None:
    """Find where agents differ from what they should have.

    Looks at each home and source folder, changes neither, and logs what it sees. Exits 1 if there is drift.

    \b
    Examples:
      plugkeep drift
      plugkeep drift web-1 --diff
      plugkeep drift web-1 --json
    """
    store, host = shared.open_store("report"), shared.this_host()
    agents, survey = selection.for_report(store), _Survey(store, host, with_diff=with_diff)
    for done, agent in enumerate(agents):
        host.progress("looking", done, len(agents))
        survey.look_at(agent)
    drifted = survey.drifted
    common = incidents({agent: each.problems for agent, each in drifted.items()})
    widespread = {each.cause.key for each in common if len(each.agents) > AGENTS_SHOWN and not is_verbose()}
    for each in drifted.values():
        warn((notice for key, notice in each.hindrances if key not in widespread), each.settings.harnesses)
    if as_json:
        print_json([_row_json(each, row, with_diff) for each in drifted.values() for row in each.rows])
    elif drifted:
        rows = [_as_shown(each, row) for each in drifted.values() for row in each.rows]
        print_drift(rows, {agent: each.settings for agent, each in drifted.items()})
        for incident in common:
            say(f"{incident.headline(store)} [{some_of(incident.agents)}]")
        _print_patches(list(drifted.values()))
        say_fixes(together({agent: each.remedy for agent, each in drifted.items() if each.remedy}), indent="")
        say(f"drift in {some_of(list(drifted))}")
    else:
        say(f"no drift in {count(len(agents) - survey.unseen, 'agent')}")
    if drifted or survey.unseen:
        raise click.exceptions.Exit(1)


class _Survey:
    def __init__(self, store: Store, host: Host, *, with_diff: bool) -> None:
        self._store = store
        self._host = host
        self._edits = None
        if with_diff:
            from controller.history.patches.edits import Edits  # it reads bundles, which is slow to import

            self._edits = Edits(store, host)
        self._templates = self._edits.templates if self._edits else Templates(store, host)
        self.drifted: dict[str, _Drifted] = {}
        self.unseen = 0

    def look_at(self, agent: str) -> None:
        store, settings, patches = self._store, self._store.settings(agent), {}
        if is_here(settings):
            try:
                state = observe(store, agent, self._host)
                warn(self._templates.observe(state))
                patches = self._edits.of(store.agent(agent)) if self._edits else {}
            except HomeBusy as busy:
                warn([f"{agent} was not looked at: {busy}"])
                self.unseen += 1
        elif settings:
            warn([f"{agent} was imported, so it is as the log last saw it"])
        else:
            warn([f"{agent} was forgotten, so nothing is expected of it"])
        state = store.agent(agent)
        enabled = is_enabled(store, state)
        if not (state.settings and (rows := drift_of(state, enabled))):
            return
        plugins, causes = checked_health(store, state, enabled), {row.cause.key for row in rows}
        self.drifted[agent] = _Drifted(
            state.settings,
            bool(state.templates),
            rows,
            [each for each in problems_of(state, plugins, enabled) if each.cause.key in causes],
            list(_hindrances(state, plugins)) if enabled else [],
            remedy(_fix(state, plugins, row) for row in rows) if is_here(settings) else None,
            patches,
        )


def _fix(state: AgentState, plugins: Table, row: Drift) -> Fix | None:
    if not row.harness or not row.plugin:
        return following(state, row.plugin)
    health = plugins[row.plugin][row.harness]
    return removing(state, row.harness, row.plugin) if health.state == "flag off" else health.fix


def _hindrances(state: AgentState, plugins: Table) -> Iterator[tuple[Key, Notice]]:
    """What the rows do not tell, and may have to be fixed before a fix can work."""
    if (seen := state.templates_observed) and seen.invalid:
        yield rejection(seen.invalid).key, Notice(seen.invalid)
    for plugin, row in plugins.items():
        for harness, health in row.items():
            if cause := next((each for each in health.causes if each.is_in_the_way), None):
                text = f"{state.name}: {plugin} in {harness}: {health.reason}"
                words = cause.detail or health.reason
                yield cause.key, Notice(text, words, plugins=[plugin], harnesses=[harness])


def _as_shown(drifted: _Drifted, row: Drift) -> Drift:
    """The kind's name is part of the JSON, where it also stands for an added folder."""
    is_folder = row.kind == "template-changed" and not drifted.has_templates
    return row._replace(kind="source-changed") if is_folder else row


def _row_json(drifted: _Drifted, row: Drift, with_diff: bool) -> dict[str, Any]:
    return row.as_json() | ({"diff": drifted.patches.get(row.place)} if with_diff else {})


def _print_patches(agents: Sequence[_Drifted]) -> None:
    """An edit that was made in several places is shown once. The table has said all of a folder that is gone."""
    places: dict[tuple[str | None, str], list[Drift]] = defaultdict(list)
    for drifted in agents:
        for row in drifted.rows:
            if (patch := drifted.patches.get(row.place)) and not row.cause.path:
                places[row.plugin, patch].append(row)
    for (plugin, patch), rows in places.items():
        paths = some_of(list(dict.fromkeys(row.path or "" for row in rows)), 3)
        say()
        say(f"{plugin} in {named((row.agent for row in rows), 'agents')}: {paths}", bold=True)
        say_patch(patch)
    if places:
        say()
