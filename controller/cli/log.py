"""`plugkeep log`."""

import json

import click

from controller.agents import Selection
from controller.cli import options as shared
from controller.cli.output import say


@click.command()
@shared.agents_argument
@shared.json_option
def log(selection: Selection, as_json: bool) -> None:
    """Show what has happened, oldest first.

    \b
    Examples:
      plugkeep log web-1
      plugkeep log --json
    """
    store = shared.open_store()
    chosen = {"", *selection.for_report(store)} if selection.names or selection.using else None
    for logged in store.log.read():
        if chosen is None or logged.agent in chosen:
            if as_json:
                click.echo(json.dumps(logged.as_json()))
            else:
                say(f"{logged.seq:>5}  {logged.at[:19]}Z  {logged.agent or '-'}  {logged.event.type}")
