"""Taking over an install that the home's state file lists and the log does not: Scion's, or ours from a lost store.

A claim gives only names, a version and hashes. Every path comes from the harness's description.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from reconcilers.fs.paths import PLUGINS
from reconcilers.observe.findings import findings
from reconcilers.observe.managed_dir import managed_dirs
from reconcilers.observe.scan import read_tree
from reconcilers.observe.statefiles import Claim, StateFiles
from reconcilers.plan.desired import Desired
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin
from store.model.installation import Installation
from store.text import printable
from store.tree import DIRECTORY, MAX_DEPTH, MAX_ENTRIES, Node, Tree, digest, parents

_SHA256 = re.compile(r"[0-9a-f]{64}")
_PATH = re.compile(
    rf"[^\0/\ud800-\udc7f\udd00-\udfff]{{1,255}}(/[^\0/\ud800-\udc7f\udd00-\udfff]{{1,255}}){{0,{MAX_DEPTH}}}"
)


class Claims(NamedTuple):
    """What the state file lists and the log does not, by plugin."""

    adopted: dict[str, list[Installation]]
    kept: dict[str, list[Installation]]  # left as they are; see `ahead_of_log`


def ahead_of_log(target: Target, files: StateFiles) -> set[str]:
    """Plugins that the home has, or has in another version, and that this log has never staged.

    The log was lost or is an older copy, so these are kept until the user says otherwise. In a home that
    is co-managed, the other program says what it should hold.
    """
    state, history, ahead = target.journal.state, target.history, set()
    staged, recorded = state.bundles, history.recorded
    for name, claim in () if target.settings.co_managed else files.claims.items():
        installed, bundle = history.installed.get(name), staged.get(name)
        if name not in recorded and not bundle:
            ahead.add(name)
        elif installed and bundle and installed.digest == bundle.digest != claim["digest"]:
            with suppress(OSError, PlugkeepError):
                if not target.files.has_tree(claim["digest"]) and _was_replaced(target, installed):
                    ahead.add(name)
    return ahead


def _was_replaced(target: Target, installed: Installation) -> bool:
    found = findings(target, installed, managed_dirs(target, [installed], installed))
    return any(each.kind in ("edited", "stray") for each in found)


def kept_claims(target: Target, files: StateFiles, wanted: Collection[str], *, repair: bool) -> set[str]:
    """Those that are ahead of the log, less the newer versions that a removal or a repair takes over."""
    recorded = target.history.recorded
    return {
        name
        for name in ahead_of_log(target, files)
        if name not in recorded or (name in wanted and not repair)
    }


def examine_claims(target: Target, files: StateFiles, desired: Desired) -> Claims:
    """Narrows `files.kept` to the claims that the disk confirms."""
    newer = target.history.recorded.intersection(files.kept)
    adopted = adoptable(target, files, desired, but=newer)
    there = [name for name in sorted(files.kept) if name in adopted and is_on_disk(target, adopted[name][0])]
    files.kept = newer.union(there)
    kept = {name: adopted.pop(name) for name in there}
    return Claims(adopted, kept)


def is_on_disk(target: Target, installation: Installation) -> bool:
    with suppress(OSError):
        return any(target.home.stat(folder.path) for folder in installation.folders)
    return False


def adoptable(
    target: Target, files: StateFiles, desired: Desired, but: Collection[str] = ()
) -> dict[str, list[Installation]]:
    found: dict[str, list[Installation]] = {}
    for name, claim in [*files.claims.items(), *files.announced.items()]:
        written = target.history.written(name)
        with suppress(PlugkeepError):  # a store that cannot tell what we wrote is reported by the observer
            if name not in but and not any(files.describes(claim, each) for each in written):
                installation = _installation(target, name, claim, desired)
                if installation not in written:
                    found.setdefault(name, []).append(installation)
    return found


def _installation(target: Target, name: str, claim: Claim, desired: Desired) -> Installation:
    bundle = desired.bundles.get(name)
    staged = _staged_tree(target, name, claim["digest"])
    same = (
        bundle is not None
        and bundle.digest == claim["digest"]
        and desired.builder(bundle, target.files).renames == claim["native_ref"].get("renamed", "")
    )
    if not bundle or not same:
        empty = target.files.add_tree({})
        version = printable(str(claim.get("version") or ""))[:200]
        bundle = Bundle(name=name, version=version, origin=Origin(path=""), digest=empty, clean=empty)
    builder = desired.builder(bundle, target.files)
    harness = target.harness
    layout = desired.lay_out(builder, claim["native_ref"])
    if harness.itemised:
        trees: list[str | None] = [target.files.add_tree(_itemised(claim["native_ref"].get("files")))]
        trees += [None] * (len(layout.folders) - 1)
    elif same:
        trees = [target.files.add_tree(folder.tree) for folder in layout.folders]
    else:
        # The bundle as it was staged says nothing of a copy of its skills, a generated marker, or new names.
        known = None if harness.ownership.marker or claim["native_ref"].get("renamed") else staged
        trees = [None if folder.role == "skills" else known for folder in layout.folders]
    found = desired.record(builder, layout, trees)
    folders = tuple(folder.replace(marker="") for folder in found.folders)  # it may be another's
    return found.replace(digest=claim["digest"], adopted=True, folders=folders)


def _staged_tree(target: Target, name: str, claimed: str) -> str | None:
    """The claimed bundle's tree, from the store or from Scion's copy of it in the home."""
    if target.files.has_tree(claimed):
        return claimed
    with suppress(OSError, PlugkeepError), target.home.folder(f"{PLUGINS}/bundles/{name}") as folder:
        if digest(tree := read_tree(folder)) == claimed:
            return target.files.add_tree(tree)
    return None


def _itemised(files: Any) -> Tree:
    tree: Tree = {}
    if isinstance(files, dict) and len(files) <= 2 * MAX_ENTRIES:
        for path, sha in files.items():
            if _PATH.fullmatch(path) and _SHA256.fullmatch(str(sha)) and len(tree) <= 2 * MAX_ENTRIES:
                tree |= dict.fromkeys(parents(path), DIRECTORY) | {path: Node(sha)}
    return tree
