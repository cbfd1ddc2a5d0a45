"""`plugkeep apply`."""

from pathlib import Path

import click

from controller.agents.provision import Provision, provision
from controller.agents.reconcile import Start
from controller.agents.selection import Selection
from controller.agents.settings import Options
from controller.cli import options as shared
from controller.cli.output import warn
from controller.cli.results import start_and_show


@click.command()
@click.argument("templates", metavar="TEMPLATE...", nargs=-1, required=True, type=shared.FOLDER)
@shared.agent_option
@shared.settings_options
@shared.replace_option
@shared.budget_option
@shared.dry_run_option
@shared.json_option
def apply(
    templates: tuple[Path, ...],
    agent: str,
    options: Options,
    replace: bool,
    budget: float,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Provision an agent, then start it.

    Installs the plugins that templates list, parent first. A new agent gets your own home and the
    harnesses that you have; a known one keeps what it has. Exits 1 unless every plugin is installed.

    \b
    Examples:
      plugkeep apply ./my-template
      plugkeep apply base web --harness codex,claude --dry-run
      plugkeep apply web --agent sandbox --home homes/sandbox --mount /home/scion --harness codex
    """
    store = shared.open_store("create", dry_run=dry_run)
    agents = Selection([agent]).for_change(store, new_allowed=True)
    request = Provision(templates, options._replace(defaults=True), replace, switch_on=True)
    (revised,) = provision(store, agents, request, shared.this_host())
    warn(revised.warnings)
    warn(f"Nothing to install: {reason}" for reason in revised.unusable)
    start_and_show(store, agents, Start("apply", budget), as_json=as_json)
    if revised.unusable:
        raise click.exceptions.Exit(1)
