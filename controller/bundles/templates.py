"""A chain of templates, parent first, resolved to the bundles that an agent should have."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from controller.bundles.loader import loggable, stage_bundle
from controller.bundles.manifest import MANIFEST, Manifest, read_manifest
from controller.bundles.problems import Fault, Invalid, Rejected, quoted, with_code
from controller.bundles.replaced import declared_parts
from controller.bundles.servers.mcp import MCP
from controller.bundles.template_config import CONFIG_NAMES, TemplateEntry, read_declarations
from controller.bundles.walking.folder import BundleFolder
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Hidden, Origin, Skipped
from store.staged.stage import Stage
from store.text import printable


class Chain(NamedTuple):
    bundles: tuple[Bundle, ...]  # in the order in which their names first appear
    skipped: tuple[Skipped, ...]  # optional plugins that failed, and those in `ignored`
    warnings: tuple[str, ...]  # the templates' own; each bundle has its own too
    declared: bool  # some template lists a plugin, whatever became of it
    ignored: tuple[Skipped, ...] = ()  # required entries that name a source outside their template


class _Candidate(NamedTuple):
    template: Path
    entry: TemplateEntry
    manifest: Manifest
    losers: "tuple[_Candidate, ...]"  # the earlier ones of its name, in order

    @property
    def origin(self) -> Origin:
        return loggable(Origin(template=str(self.template), path=self.entry.path))


def load_chain(templates: Sequence[Path], stage: Stage) -> Chain:
    """Manifests alone decide which plugin wins a name, so a winner that then fails has no fallback."""
    folders = list(dict.fromkeys(Path(os.path.abspath(template)) for template in templates))
    resolution = _Resolution()
    for template in folders:
        resolution.add_template(template)
    bundles = []
    for winner in resolution.winners.values():
        name = winner.manifest.name
        with resolution.attempt(winner.entry, name), _open(winner.template, winner.entry.path) as folder:
            bundle = stage_bundle(folder, winner.manifest, stage, winner.origin)
            conflict = any(os.path.isdir(template / "skills" / name) for template in folders)
            replaces = winner.losers[-1].origin if winner.losers else None
            hides = tuple(part for part in _parts_of(winner.losers) if not bundle.has(part))
            bundles.append(bundle.replace(replaces=replaces, hides=hides, skills_dir_conflict=conflict))
    resolution.warnings += (
        with_code("plugin-empty", f"plugin {quoted(bundle.name)} has no skill or server")
        for bundle in bundles
        if _is_empty(bundle)
    )
    skipped, ignored = tuple(resolution.skipped), tuple(resolution.ignored)
    return Chain(tuple(bundles), skipped + ignored, tuple(resolution.warnings), resolution.declared, ignored)


def folder_of(path: Path) -> Path:
    """The bundle or template that a path stands for: editors and commit hooks pass the file that changed."""
    return path.parent if path.name in (MANIFEST, MCP, *CONFIG_NAMES) and os.path.isfile(path) else path


class _Resolution:
    def __init__(self) -> None:
        self.winners: dict[str, _Candidate] = {}
        self.skipped: list[Skipped] = []
        self.ignored: list[Skipped] = []
        self.warnings: list[str] = []
        self.declared = False

    def add_template(self, template: Path) -> None:
        try:
            declarations = read_declarations(template)
        except Invalid as reason:
            raise PlugkeepError(f"agent plugins: template {printable(template.name)}: {reason}") from None
        self.warnings += declarations.warnings
        self.ignored += (Skipped(kind="plugin", name="", reason=reason) for reason in declarations.unmet)
        self.declared |= declarations.declared
        for entry in declarations.entries:
            with self.attempt(entry), _open(template, entry.path) as folder:
                self._claim(template, entry, read_manifest(folder, entry.path))

    @contextmanager
    def attempt(self, entry: TemplateEntry, name: str = "") -> Iterator[None]:
        """A failure inside ends the chain, unless the entry is optional."""
        try:
            yield
        except (Invalid, Rejected) as error:
            if not entry.optional:
                raise Fault(f"agent plugins: {error}", error.code) from None
            name = error.name if isinstance(error, Rejected) else name
            self.skipped.append(Skipped(kind="plugin", name=name, reason=str(error)))
            self.warnings.append(with_code("plugin-skipped", f"{error} (optional plugin skipped)"))

    def _claim(self, template: Path, entry: TemplateEntry, manifest: Manifest) -> None:
        earlier = self.winners.get(manifest.name)
        if earlier:
            text = (
                f"plugin {quoted(manifest.name)}: from template {printable(template.name)} "
                f"replaces the one from {printable(earlier.template.name)}"
            )
            self.warnings.append(with_code("plugin-replaced", text))
        losers = (*earlier.losers, earlier) if earlier else ()
        self.winners[manifest.name] = _Candidate(template, entry, manifest, losers)


def _parts_of(losers: Sequence[_Candidate]) -> Iterator[Hidden]:
    for loser in losers:
        with suppress(Invalid), _open(loser.template, loser.entry.path) as folder:
            yield from declared_parts(folder, loser.template.name)


def _is_empty(bundle: Bundle) -> bool:
    """A bundle whose parts were all skipped already has warnings, so it does not count."""
    return not (bundle.skills or bundle.servers or bundle.skipped)


def _open(template: Path, path: str) -> BundleFolder:
    subject = f"template {printable(template.name)}"
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts or ".." in parts or path.startswith("/") or "\\" in path or "\0" in path:
        fix = "; write / between its parts" if "\\" in path else ""
        raise Invalid(f"{subject}: path {quoted(path)} must be relative to the template directory{fix}")
    try:
        return BundleFolder(template, "/".join(parts))
    except OSError as error:
        absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
        fault = " not found or is a symlink" if absent else f": {error.strerror}"
        raise Invalid(f"{subject}: plugin dir {quoted(path)}{fault}") from None
