"""What the reading of a chain of templates depends on."""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from controller.bundles.folder import Folder
from controller.bundles.problems import Invalid
from controller.bundles.template_config import CONFIG_NAMES, read_declarations
from controller.service.footprint import Footprint


def template_footprint(folders: Iterable[str]) -> Footprint:
    """Each config and the bundles that it lists. Whatever else the template holds is not entered."""
    footprint = Footprint()
    for template in map(os.path.realpath, folders):
        footprint.add(template, *CONFIG_NAMES, "skills")
        footprint.add_listing(f"{template}/skills")
        for name in CONFIG_NAMES:
            footprint.add(*posixpath.split(os.path.realpath(f"{template}/{name}")))
        with suppress(Invalid):
            for entry in read_declarations(Path(template)).entries:
                _add_bundle(footprint, template, posixpath.normpath(entry.path))
    return footprint


def _add_bundle(footprint: Footprint, template: str, path: str) -> None:
    if path.startswith(("/", "../")) or path in (".", "..") or "\0" in path:
        return
    top = template
    for name in path.split("/"):
        footprint.add(top, name)
        top = f"{top}/{name}"
    with suppress(OSError, Invalid), Folder(Path(template), path) as bundle:
        footprint.add_listing(top)
        survey = bundle.survey()
        for folder in survey.directories:
            footprint.add_listing(f"{top}/{folder}")
        for file in survey.sizes:
            footprint.add(*posixpath.split(f"{top}/{file}"))
