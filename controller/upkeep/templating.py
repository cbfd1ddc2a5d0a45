"""Writing an agent's present bundles out as a template, with the same digests."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from controller.bundles.template_config import CONFIG_NAMES
from store.bundle import PLUGIN_NAME, Bundle
from store.errors import PlugkeepError, StoreError
from store.store import Store
from store.text import printable, some_of
from store.tree import DIRECTORY, Tree, parents

_PLUGINS = "plugins"


@dataclass(frozen=True)
class Written:
    plugins: dict[str, str]  # each name, to its digest
    warnings: list[str]


def export_template(store: Store, agent: str, folder: Path) -> Written:
    """`folder` may hold other things, such as a git repository, but no part of a template."""
    with store.files.lock(shared=True):
        bundles = list(store.agent(agent).bundles.values())
        if not bundles:
            raise PlugkeepError(f"agent {agent} has no plugins to export")
        _require_free(folder)
        trees = {bundle.name: _checked_tree(store, bundle) for bundle in bundles}
        if not store.rehearsal:
            _write(store, trees, folder)
    warnings = [warning for bundle in bundles for warning in _losses(bundle, trees[bundle.name])]
    return Written({bundle.name: bundle.digest for bundle in bundles}, warnings)


def _require_free(folder: Path) -> None:
    shown = printable(str(folder))
    if os.path.lexists(folder) and not folder.is_dir():
        raise PlugkeepError(f"{shown} is not a folder")
    if taken := [name for name in (*CONFIG_NAMES, _PLUGINS) if os.path.lexists(folder / name)]:
        raise PlugkeepError(f"{shown} already has {some_of(taken)}; name another folder")


def _checked_tree(store: Store, bundle: Bundle) -> Tree:
    """An imported agent's names and paths are whatever its file said."""
    tree = store.files.tree(bundle.digest)
    parts = {part for path in tree for part in path.split("/")}
    if not re.fullmatch(PLUGIN_NAME, bundle.name) or parts & {"", ".", ".."}:
        raise StoreError(f'plugin "{printable(bundle.name)}" has a path that leads out of its folder')
    for node in set(tree.values()) - {DIRECTORY}:
        store.files.blobs.verify(node.sha256)
    return tree


def _write(store: Store, trees: dict[str, Tree], folder: Path) -> None:
    """The config comes last, so that a template that was cut short is not one that drops plugins."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".plugkeep-export-") as scratch:
        for name, tree in trees.items():
            _write_bundle(store, tree, Path(scratch, _PLUGINS, name))
        entries = "".join(f"  - path: {_PLUGINS}/{name}\n" for name in trees)
        Path(scratch, CONFIG_NAMES[0]).write_text(f"agent_plugins:\n{entries}")
        _require_free(folder)
        for name in (_PLUGINS, CONFIG_NAMES[0]):
            os.rename(Path(scratch, name), folder / name)


def _write_bundle(store: Store, tree: Tree, folder: Path) -> None:
    folder.mkdir(parents=True)
    for path, node in sorted(tree.items()):
        if node == DIRECTORY:
            (folder / path).mkdir()
            continue
        with open(os.open(folder / path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, node.mode), "wb") as file:
            file.writelines(store.files.blobs.chunks(node.sha256))


def _losses(bundle: Bundle, tree: Tree) -> list[str]:
    """What would make the other machine's plugin differ from this one."""
    losses = []
    if bundle.pass_env:
        losses.append(
            f"a template cannot pass {some_of(list(bundle.pass_env))} to its servers; use `add --pass-env` there"
        )
    filled = {parent for path in tree for parent in parents(path)}
    if empty := [path for path, node in tree.items() if node == DIRECTORY and path not in filled]:
        losses.append(
            f"git will not keep the empty folder {some_of(empty)}, and without it the digest differs"
        )
    return [f"plugin {bundle.name}: {loss}" for loss in losses]
