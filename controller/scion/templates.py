"""Scion's templates on the host: a chain is `default`, then at most one other, each looked up by name."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from controller.bundles.templates import Chain, load_chain
from store.errors import PlugkeepError
from store.settings import Settings
from store.stage import Stage
from store.text import printable, some_of

DEFAULT = "default"


def locate(settings: Settings, name: str) -> str | None:
    """The copy that a user edits: the project's, else the global one. Failing both, the Hub's."""
    if name in ("", ".", "..") or "/" in name or printable(name) != name:
        return None
    local = [f"{folder}/templates/{name}" for folder in settings.scion_folders]
    return next(filter(os.path.isdir, local), None) or _hub_copy(settings, name) or local[-1]


def located_again(settings: Settings, templates: Sequence[str]) -> list[str]:
    """Scion's templates go by name, so a project may since have got its own. Any other folder stays."""
    scions = tuple(f"{folder}/" for folder in settings.scion_folders)
    return [
        (template.startswith(scions) and locate(settings, os.path.basename(template))) or template
        for template in templates
    ]


def with_default(settings: Settings, templates: Sequence[str]) -> tuple[str, ...]:
    default = locate(settings, DEFAULT)
    if DEFAULT in map(os.path.basename, templates) or not default or not os.path.isdir(default):
        return tuple(templates)
    return default, *templates


def remarks(settings: Settings, templates: Sequence[str], chain: Chain) -> Iterator[str]:
    """Which copies were read, and how the Hub's differ: it creates new agents from its own."""
    stored = []
    for template in templates:
        name = os.path.basename(template)
        yield f"template {name} was read from {template}"
        # A project's template is not the Hub's global one of that name.
        of_project = any(template.startswith(f"{folder}/") for folder in settings.scion_folders[:-1])
        stored.append(template if of_project else _hub_copy(settings, name) or template)
    copies = ", ".join(copy for copy in stored if copy not in templates)
    if copies and (difference := _difference(chain, stored)):
        yield (
            f"the Hub's copy ({copies}) differs: {difference}; "
            "Scion creates new agents from that one, so update it in the Hub too"
        )


def _difference(chain: Chain, stored: Sequence[str]) -> str:
    try:
        theirs = load_chain(list(map(Path, stored)), Stage())
    except PlugkeepError as error:
        return str(error)
    here, there = ({(bundle.name, bundle.digest) for bundle in each.bundles} for each in (chain, theirs))
    return some_of(sorted({name for name, _ in here ^ there}))


def _hub_copy(settings: Settings, name: str) -> str | None:
    storage = Path(settings.scion_folders[-1], "storage/local")
    copies = (folder / "templates/global" / name for folder in (*sorted(storage.glob("hubs/*")), storage))
    return next((str(copy) for copy in copies if copy.is_dir()), None)
