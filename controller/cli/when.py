"""Options that take a moment."""

import click

from controller.cli.options import Decorator
from controller.history import moments
from store.errors import UsageError

HELP = f"WHEN is {moments.FORMS}."


def when_option(*names: str, help: str, required: bool = False) -> Decorator:
    return click.option(*names, metavar="WHEN", callback=_moment, help=help, required=required)


def _moment(_: click.Context, __: click.Parameter, value: str | None) -> moments.Moment | None:
    try:
        return None if value is None else moments.parse(value)
    except UsageError as error:
        raise click.BadParameter(str(error)) from None
