"""`plugkeep validate`: check bundles and templates, and stage nothing."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import click

from controller.authoring.validation import Verdict, judge
from controller.bundles.codes import Code
from controller.cli.bundle_options import bundle_options
from controller.cli.options import harness_option, this_host
from controller.cli.output import count, is_verbose, print_json, say, warn_in_full
from store.model.bundle import Bundle
from store.text import printable


def _codes(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> set[str]:
    codes = {code.strip() for each in given for code in each.split(",")}
    if unknown := codes.difference(get_args(Code)):
        from difflib import get_close_matches

        near = get_close_matches(min(unknown), get_args(Code), n=1)
        hint = f"did you mean {near[0]}?" if near else "a finding ends with its code, in brackets"
        raise click.BadParameter(f'there is no code "{printable(min(unknown))}"; {hint}')
    return codes


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
@harness_option
@bundle_options
@click.option("--strict", is_flag=True, help="Fail on warnings too, and on what a --harness changes.")
@click.option(
    "--ignore", multiple=True, metavar="CODE", callback=_codes, help="Accept findings of this code. Repeats."
)
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def validate(
    paths: tuple[Path, ...],
    harnesses: tuple[str, ...],
    include: tuple[str, ...],
    pass_env: tuple[str, ...],
    strict: bool,
    ignore: set[str],
    as_json: bool,
) -> None:
    """Check plugins before you share them.

    A folder is read as `add` reads it: a bundle, a plugin of another format, a marketplace or skills.
    Exits 1 if one would be rejected. A skill or server that would be skipped is a warning. --harness
    also says what each of those harnesses would drop, rename or mend. Each finding ends with its
    code, which --ignore takes.

    \b
    Examples:
      plugkeep validate ./my-plugin
      plugkeep validate --strict plugins/*
      plugkeep validate --strict --ignore skill-allowed-tools .
      plugkeep validate --harness codex,gemini-cli ./my-plugin
      plugkeep validate --json ./my-plugin
    """
    verdicts = []
    for verdict in (verdict for path in paths for verdict in judge(path, harnesses, include, pass_env)):
        verdict.ignore(ignore)
        verdicts.append(verdict)
        warn_in_full(str(each) for each in verdict.warnings if each.level == "warning")
        if not as_json:
            _print(verdict, strict)
    if as_json:
        print_json([_as_json(verdict, strict) for verdict in verdicts])
    if not all(verdict.passes(strict) for verdict in verdicts):
        raise click.exceptions.Exit(1)


def _print(verdict: Verdict, strict: bool) -> None:
    label = click.style("ok  ", fg="green") if verdict.passes(strict) else click.style("FAIL", fg="red")
    warnings = sum(each.level == "warning" for each in verdict.warnings)
    counts = [count(warnings, "warning")] * bool(warnings) + [f"{verdict.ignored} ignored"] * bool(
        verdict.ignored
    )
    tally = f" ({', '.join(counts)})" if counts else ""
    if verdict.error:
        click.echo(f"{label} {verdict.path}: {verdict.error}")
    elif verdict.kind == "bundle":
        click.echo(f"{label} {verdict.path}: {_summary(verdict.bundles[0])}{tally}")
        _print_forecasts(verdict, verdict.bundles[0], indent=7)
    else:
        click.echo(f"{label} {verdict.path}: template with {count(len(verdict.bundles), 'plugin')}{tally}")
        for bundle in verdict.bundles:
            click.echo(f"       {_summary(bundle)}")
            _print_forecasts(verdict, bundle, indent=9)
    for note in (each for each in verdict.warnings if each.level == "note"):
        click.echo(f"note: {printable(str(note))}", err=True)
    for objection in verdict.objections:
        say(f"       {objection}")
    if verdict.kind == "bundle" and (
        is_verbose() or shutil.which("scion", path=this_host().env.get("PATH", ""))
    ):
        for text in verdict.scion:
            say(f"       scion create {text}")


def _print_forecasts(verdict: Verdict, bundle: Bundle, indent: int) -> None:
    for forecast in (each for each in verdict.forecasts if each.plugin == bundle.name):
        if not any(forecast.lines()):
            say(f"{' ' * indent}{forecast.harness}: takes it as it is")
        for change in verdict.changes:
            if (change.harness, change.plugin) == (forecast.harness, bundle.name):
                say(f"{' ' * indent}{forecast.harness}: {change}")


def _summary(bundle: Bundle) -> str:
    title = printable(f"{bundle.name} {bundle.version}".strip())
    return f"{title}, {count(len(bundle.skills), 'skill')}, {count(len(bundle.servers), 'server')}"


def _as_json(verdict: Verdict, strict: bool) -> dict[str, Any]:
    """Servers are only named, since their settings may hold a secret."""
    return {
        "path": verdict.path,
        "kind": verdict.kind,
        "ok": verdict.passes(strict),
        "error": verdict.error and verdict.error.message,
        "warnings": [each.message for each in verdict.warnings],
        "findings": [each._asdict() for each in verdict.findings],
        "ignored": verdict.ignored,
        "scion": verdict.scion,
        "skipped": [skipped.to_dict() for skipped in verdict.skipped],
        "plugins": [
            bundle.to_dict(only={"name", "version", "description", "digest", "skipped"})
            | {"skills": [skill.name for skill in bundle.skills], "servers": list(bundle.servers)}
            for bundle in verdict.bundles
        ],
        "harnesses": [
            asdict(forecast) | {"dropped": [each.to_dict() for each in forecast.dropped]}
            for forecast in verdict.forecasts
        ],
    }
