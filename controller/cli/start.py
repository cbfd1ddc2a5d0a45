"""`plugkeep start`."""

from pathlib import Path

import click

from controller.agents import Selection
from controller.cli import options as shared
from controller.cli.results import start_and_show
from controller.configuring import Options, configure
from controller.revisions import revising
from controller.starting import Start


@click.command()
@shared.agents_argument
@shared.harness_option
@shared.harness_config_option
@shared.budget_option
@click.option("--strict", is_flag=True, help="Exit 1 unless every wanted plugin is installed.")
@shared.dry_run_option
@shared.json_option
def start(
    selection: Selection,
    harnesses: tuple[str, ...],
    harness_config: Path | None,
    budget: float,
    strict: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Bring agents' homes in line with what is staged for them.

    Installs, updates, restores and removes plugins. Exits 0 whatever a plugin does, so that it can
    run before every session. --harness switches the agent; the old harness keeps what it has.

    \b
    Examples:
      plugkeep start
      plugkeep start --all --strict
      plugkeep start web-1 --harness claude
    """
    store, host = shared.open_store(dry_run=dry_run), shared.this_host()
    agents = selection.for_change(store)
    if harnesses or harness_config:
        options = Options(harnesses=harnesses, harness_config=harness_config)
        with revising(store) as changes:
            for agent in agents:
                changes.configure(agent, configure(agent, store.settings(agent), options, host))
    start_and_show(store, agents, Start("start", budget), as_json=as_json, strict=strict)
