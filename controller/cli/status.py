"""`plugkeep status`."""

import os

import click

from controller.agents import Selection
from controller.cli import options as shared
from controller.cli.output import print_json, say, table
from controller.status import status_json, statuses
from store.decision import Status
from store.state import AgentState


@click.command()
@shared.agents_argument
@shared.json_option
def status(selection: Selection, as_json: bool) -> None:
    """Show what each agent has.

    \b
    Examples:
      plugkeep status
      plugkeep status web-1 --json
    """
    store = shared.open_store()
    states = map(store.agent, names := selection.for_report(store))
    if as_json:
        print_json(status_json(states))
        return
    if not names:
        say("There is no agent yet. `plugkeep apply TEMPLATE` makes one.")
    for state in states:
        _print(state)


def _print(state: AgentState) -> None:
    harnesses = statuses(state)
    templates = ", ".join(map(os.path.basename, state.templates)) or "no template"
    say(f"{state.name} in {state.settings.home if state.settings else '?'}, from {templates}", bold=True)
    names = dict.fromkeys([*state.bundles, *(name for each in harnesses.values() for name in each.stale)])
    versions = {name: bundle.version for name, bundle in state.bundles.items()}
    rows = [
        (name, versions.get(name, ""), *(_cell(each, name) for each in harnesses.values())) for name in names
    ]
    if rows:
        table(("plugin", "version", *harnesses), rows)
    for harness, each in harnesses.items():
        for skip in each.skipped:
            say(f"  {skip.name} in {harness}: {skip.reason}")
        if unmanaged := state.harness(harness).observed.unmanaged:
            say(f"  unmanaged in {harness}: {', '.join(unmanaged)}")


def _cell(status: Status, plugin: str) -> str:
    if plugin in status.installed:
        return "installed"
    if plugin in status.stale:
        return "stale"
    return "skipped" if any(skip.name == plugin for skip in status.skipped) else "-"
