"""`plugkeep validate`: check bundles and templates, and stage nothing."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import click

from controller.bundles.loader import load_bundle
from controller.bundles.manifest import MANIFEST
from controller.bundles.mcp import MCP
from controller.bundles.template_config import CONFIG_NAMES, find_config
from controller.bundles.templates import load_chain
from controller.cli.output import count, print_json, warn
from store.bundle import Bundle, Origin, Skipped
from store.errors import PlugkeepError
from store.stage import Stage
from store.text import printable


@dataclass
class Verdict:
    path: str
    kind: Literal["bundle", "template"]
    error: str | None = None
    bundles: tuple[Bundle, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    warnings: list[str] = field(default_factory=list)

    def passes(self, strict: bool) -> bool:
        return self.error is None and not (strict and self.warnings)


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
def validate(paths: tuple[Path, ...], strict: bool, as_json: bool) -> None:
    """Check bundles or templates.

    A folder with a scion-agent.yaml is a template, and any other is a bundle. Exits 1 if one
    would be rejected. A skill or server that would be skipped is a warning.

    \b
    Examples:
      plugkeep validate ./my-plugin
      plugkeep validate --strict plugins/*
      plugkeep validate --json ./my-template
    """
    verdicts = []
    for path in paths:
        verdicts.append(verdict := _judge(path))
        warn(verdict.warnings)
        if not as_json:
            _print(verdict, strict)
    if as_json:
        print_json([_as_json(verdict, strict) for verdict in verdicts])
    if not all(verdict.passes(strict) for verdict in verdicts):
        raise click.exceptions.Exit(1)


def _judge(path: Path) -> Verdict:
    # Editors and commit hooks pass the file that changed.
    folder = path.parent if path.name in (MANIFEST, MCP, *CONFIG_NAMES) and os.path.isfile(path) else path
    verdict = Verdict(printable(str(path)), "template" if find_config(folder) else "bundle")
    try:
        if verdict.kind == "template":
            chain = load_chain([folder], Stage())
            verdict.bundles, verdict.skipped = chain.bundles, chain.skipped
            verdict.warnings += chain.warnings
        else:
            verdict.bundles = (load_bundle(folder, Stage(), Origin(path=str(folder))),)
    except PlugkeepError as error:
        verdict.error = str(error)
    verdict.warnings += (warning for bundle in verdict.bundles for warning in bundle.warnings)
    return verdict


def _print(verdict: Verdict, strict: bool) -> None:
    label = click.style("ok  ", fg="green") if verdict.passes(strict) else click.style("FAIL", fg="red")
    warnings = f" ({count(len(verdict.warnings), 'warning')})" if verdict.warnings else ""
    if verdict.error:
        click.echo(f"{label} {verdict.path}: {verdict.error}")
    elif verdict.kind == "bundle":
        click.echo(f"{label} {verdict.path}: {_summary(verdict.bundles[0])}{warnings}")
    else:
        click.echo(f"{label} {verdict.path}: template with {count(len(verdict.bundles), 'plugin')}{warnings}")
        for bundle in verdict.bundles:
            click.echo(f"       {_summary(bundle)}")


def _summary(bundle: Bundle) -> str:
    title = printable(f"{bundle.name} {bundle.version}".strip())
    return f"{title}, {count(len(bundle.skills), 'skill')}, {count(len(bundle.servers), 'server')}"


def _as_json(verdict: Verdict, strict: bool) -> dict[str, Any]:
    """Servers are only named, since their settings may hold a secret."""
    return {
        "path": verdict.path,
        "kind": verdict.kind,
        "ok": verdict.passes(strict),
        "error": verdict.error,
        "warnings": verdict.warnings,
        "skipped": [skipped.model_dump() for skipped in verdict.skipped],
        "plugins": [
            bundle.model_dump(include={"name", "version", "description", "digest", "skipped"})
            | {"skills": [skill.name for skill in bundle.skills], "servers": list(bundle.servers)}
            for bundle in verdict.bundles
        ],
    }
