"""`export --manifest`: a new manifest and lock that give another machine what an agent has."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from controller.agents.scopes import usual_harnesses
from controller.maintenance.templating import checked_tree, secret_warnings, write_bundle
from controller.manifest.comparing import Added, Comparison, pin_for
from controller.manifest.files.pair import ManifestFiles
from controller.sources.checkout import LOCK, MANIFEST, Checkout, as_committed
from controller.sources.origins import as_named
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin, Scope
from store.staged.stage import Stage
from store.store import Store
from store.text import printable, some_of
from store.tree import Tree, digest

_PLUGINS = "plugins"


@dataclass(frozen=True)
class WrittenManifest:
    plugins: dict[str, str]  # each name, to its digest
    copied: list[str]  # those whose files were written beside it
    warnings: list[str]


def export_manifest(store: Store, agent: str, folder: Path) -> WrittenManifest:
    """A plugin from a folder that another machine would lack is copied there."""
    checkout = Checkout(os.path.realpath(folder), confined=False)
    state = store.agent(agent)
    if not (state.bundles and state.revision and state.settings):
        raise PlugkeepError(f"agent {agent} has no plugins to export")
    copied = [name for name, bundle in state.bundles.items() if _is_copied(bundle, checkout)]
    _require_free(folder, [MANIFEST, LOCK, *(f"{_PLUGINS}/{name}" for name in copied)])
    manifest, trees = ManifestFiles(checkout, may_be_new=True), {}
    warnings: list[str] = []
    manifest.harnesses = usual_harnesses(state.settings)
    comparison = Comparison(manifest, state.settings)
    with store.files.lock(shared=True):
        for name, bundle in state.bundles.items():
            scope = state.revision.scopes.get(name, Scope())
            if bundle.origin.adopted_from:  # elsewhere, no harness has the original
                scope = scope.replace(harnesses=None)
            if name in copied:
                trees[name] = checked_tree(store, bundle, state.settings.imported)
                warnings += (f"plugin {name}: {text}" for text in secret_warnings(trees[name]))
                bundle = _as_copy(bundle, trees[name], checkout)
            if not bundle.origin.url:
                bundle = _as_cloned(store, bundle, trees.get(name) or store.files.tree(bundle.digest))
            entry = comparison.entry_for(Added(bundle, scope))
            if (url := as_named(bundle.origin).url) and url.startswith(("/", "file:")):
                entry = replace(entry, source=url)
                warnings.append(
                    f"plugin {name}: {url} is on this machine alone, and only `sync --user` takes it"
                )
            manifest.entries[name], manifest.pins[name] = entry, pin_for(entry, bundle, checkout)
        if not store.dry_run:
            _write(store, trees, folder)
            manifest.save()
    return WrittenManifest({name: pin.digest for name, pin in manifest.pins.items()}, copied, warnings)


def _is_copied(bundle: Bundle, checkout: Checkout) -> bool:
    named = as_named(bundle.origin)
    if named.url:
        return False
    is_inside = Path(os.path.realpath(named.path)).is_relative_to(checkout.folder)
    return bool(named.template or named.adopted_from) or not is_inside


def _as_copy(bundle: Bundle, tree: Tree, checkout: Checkout) -> Bundle:
    """The copy has only the skills that were chosen."""
    origin = Origin(path=os.path.join(checkout.folder, _PLUGINS, bundle.name))
    private = (path for path, node in tree.items() if node.private and path != "mcp.json")
    return bundle.replace(origin=origin, chosen_skills=(), include=tuple(sorted(private)))


def _as_cloned(store: Store, bundle: Bundle, tree: Tree) -> Bundle:
    stage, tree = Stage(), {path: node._replace(private=False) for path, node in tree.items()}
    for node in tree.values():
        if node.sha256:
            stage.add_bytes(store.files.read(node.sha256))
    stage.add_tree(tree)
    return as_committed(bundle.replace(digest=digest(tree), clean=digest(tree)), stage)


def _require_free(folder: Path, names: list[str]) -> None:
    shown = printable(str(folder))
    if os.path.lexists(folder) and not folder.is_dir():
        raise PlugkeepError(f"{shown} is not a folder")
    taken = [name for name in names if os.path.lexists(folder / name)]
    if taken := taken or [_PLUGINS] * (len(names) > 2 and (folder / _PLUGINS).is_symlink()):
        raise PlugkeepError(f"{shown} already has {some_of(taken)}; name another folder")


def _write(store: Store, trees: dict[str, Tree], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, tree in trees.items():
        with tempfile.TemporaryDirectory(dir=folder, prefix=".plugkeep-export-") as scratch:
            write_bundle(store, tree, Path(scratch, name))
            (folder / _PLUGINS).mkdir(exist_ok=True)
            os.rename(Path(scratch, name), folder / _PLUGINS / name)
