"""The part of an operation that only the harness's own CLI can do. What it reports is checked against the disk."""

from collections.abc import Iterator
from contextlib import contextmanager

from reconcilers.apply.drain import Drain
from reconcilers.apply.operation import Operation, plan_for
from reconcilers.apply.saved import saved_warning, saving
from reconcilers.budget import Budget
from reconcilers.config import entries
from reconcilers.fs.finished import Finished
from reconcilers.fs.paths import SAVED
from reconcilers.observe.clis import find_cli, run_cli
from reconcilers.observe.findings import differences
from reconcilers.observe.managed_dir import ManagedDir
from reconcilers.render.spec import Cli
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.model.installation import Placed


def require_cli(target: Target) -> None:
    if not find_cli(target.harness, target.host):
        raise PlugkeepError(f"{target.harness.executable} is not on PATH")


def install_by_cli(target: Target, operation: Operation, budget: Budget) -> None:
    installer, wanted, cli = target.harness.installer, operation.wanted, _cli(target, budget)
    assert installer and wanted
    source = wanted.folders[0]
    old = _cache(target, operation, source)
    with _rescuing(target, operation, old) as rescued:
        if (
            old
            and operation.action.cause in ("drift", "repair")
            and _damaged(old)
            and _is_registered(target, operation)
        ):
            installer.remove(cli, target.registries, operation.plugin)  # or it may keep the copy that it has
        receipt = installer.install(
            cli, target.registries, operation.plugin, target.home.on_host(source.path)
        )
        cache = _confirmed(target, Placed(path=receipt.cache, role="cache", tree=source.tree), operation)
        update = {
            "folders": (source, cache),
            "entries": tuple(receipt.entries),
            "native_ref": receipt.native_ref,
        }
        operation.wanted = wanted.replace(**update)
        operation.warnings += receipt.warnings
        if old and rescued:
            folder = ManagedDir(target, old.placed, operation.written, cache)
            drain = Drain(folder, operation.plugin, plan_for(folder, operation.action.folders))
            with target.home.folder(f"{SAVED}/{rescued}") as copy:
                drain.carry(copy, drain.kept("", old.copies[""]))


def remove_by_cli(target: Target, operation: Operation, budget: Budget) -> None:
    assert target.harness.installer
    if not operation.giving_up and _is_registered(target, operation):
        with _rescuing(target, operation, _cache(target, operation, None)):
            target.harness.installer.remove(_cli(target, budget), target.registries, operation.plugin)


def _is_registered(target: Target, operation: Operation) -> bool:
    ours = (entry for each in operation.written for entry in each.entries)
    return any(target.registries.find(entry) is not entries.ABSENT for entry in ours)


def _cli(target: Target, budget: Budget) -> Cli:
    def call(*args: str) -> Finished:
        assert target.harness.installer
        env = target.harness.installer.environment(target.paths)
        try:
            return run_cli(target.harness, target.settings, target.host, args, env, budget.call_timeout)
        finally:
            target.registries.refresh()

    return call


def _cache(target: Target, operation: Operation, successor: Placed | None) -> ManagedDir | None:
    caches = [folder for each in operation.written for folder in each.folders if folder.role == "cache"]
    return ManagedDir(target, caches[-1], operation.written, successor) if caches else None


def _damaged(cache: ManagedDir) -> bool:
    tree = cache.target.files.tree(cache.placed.tree) if cache.placed.tree else {}
    return any(differences(cache.copies.get("", {}), tree, cache.known, modes=False))


def _confirmed(target: Target, cache: Placed, operation: Operation) -> Placed:
    """The copy as the CLI really made it. It may leave files out, but not a skill."""
    assert operation.wanted
    folder = ManagedDir(target, cache, [], cache)
    found = folder.copies.get("", {})
    tree = {
        path: node
        for path, node in folder.wanted.items()
        if path in found and found[path].sha256 == node.sha256
    }
    for path in ("plugin.json", *(f"skills/{skill}/SKILL.md" for skill in operation.wanted.skills)):
        if path not in tree:
            raise PlugkeepError(f"{target.harness.executable} reported success, but did not install {path}")
    return cache.replace(tree=target.files.add_tree(tree))


@contextmanager
def _rescuing(target: Target, operation: Operation, cache: ManagedDir | None) -> Iterator[str | None]:
    """Copy the user's files out of a folder that the CLI may delete. Gives the copy's name among the saved ones."""
    theirs = sorted(cache.known.others(cache.copies.get("", {}))) if cache else []
    if not cache or not theirs:
        yield None
        return
    home = target.home
    with saving(home, f"{operation.plugin}-{target.harness.name}") as (saved, name):
        with cache.open() as top:
            for path in theirs:
                folder, _, leaf = path.rpartition("/")
                with (
                    top.descend(folder) as source,
                    saved.descend(f"{name}/{folder}", create=True) as copy,
                ):
                    source.copy(leaf, copy, leaf)
        home.sync()
        succeeded = False
        try:
            yield name
            succeeded = True
        finally:
            if not succeeded and all(home.stat(f"{cache.placed.path}/{path}") for path in theirs):
                saved.remove_tree(name)
            elif left := [path for path in theirs if home.stat(f"{SAVED}/{name}/{path}")]:
                operation.warnings.append(saved_warning(home, operation.plugin, left, name))
            else:
                saved.remove_tree(name)
