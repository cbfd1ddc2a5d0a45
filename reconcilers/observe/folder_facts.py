"""What a plugin's folder holds that is not ours."""

import posixpath
from collections.abc import Iterator
from typing import Literal

from reconcilers.observe import edits
from reconcilers.observe.managed_dir import ManagedDir
from reconcilers.observe.scan import Found, Scan
from reconcilers.plan.desired import Rendered
from store.model.observation import FileFacts, FolderFacts, Marker
from store.text import printable
from store.tree import DIRECTORY, parents

MAX_OUTPUT = 100  # files of runtime output that are named, for each folder


def folder_facts(folder: ManagedDir, plugin: str, rendered: Rendered | None, *, output: bool) -> FolderFacts:
    """With `output`, files that have nothing to do with any version of the plugin are named too."""
    placed, policy, root = folder.placed, folder.target.harness.ownership, folder.root
    found = folder.copies[root] if root is not None else {}
    signs = found if placed.role == "plugin" and folder.earlier else {}
    described = (
        next((f for f in rendered.layout.folders if f.path == placed.path), None) if rendered else None
    )
    takeover = described.takeover if described and not folder.earlier else "never"
    return FolderFacts(
        path=placed.path,
        role=placed.role,
        inner=root or "",
        occupant="folder" if folder.is_folder else "other" if folder.info else None,
        written=_written(folder),
        wanted="here" if folder.stays else "elsewhere" if folder.successor else "no",
        takeover=takeover,
        identical=takeover == "identical" and _holds_wanted(folder, found),
        recopied=bool(placed.also),
        intruders=tuple(filter(signs.__contains__, policy.intruders)),
        marker=_marker(folder, plugin, signs),
        witnessed=policy.witness in signs,
        files=tuple(_files(folder, rendered, output or placed.role == "source")),
    )


def has_intruder(folder: ManagedDir) -> bool:
    found = folder.copies.get("", {}) if folder.placed.role == "plugin" else {}
    return any(path in found for path in folder.target.harness.ownership.intruders)


def file_facts(folder: ManagedDir, root: str, path: str, here: Found) -> FileFacts:
    """For something in `root` that is not ours. Its content is not read."""
    wanted, known = folder.wanted, folder.known
    there: Literal["nothing", "same", "other"] = "nothing"
    if root not in folder.inners or any(wanted.get(above, DIRECTORY) != DIRECTORY for above in parents(path)):
        there = "other"
    elif path in wanted:
        there = (
            "same" if wanted[path] != DIRECTORY and known.always_wrote(path, wanted[path].sha256) else "other"
        )
    return FileFacts(
        path=printable(path), written=known.ever_wrote(path), wanted=there, regular=here.kind == "file"
    )


def _files(folder: ManagedDir, rendered: Rendered | None, output: bool) -> Iterator[FileFacts]:
    room = MAX_OUTPUT * output
    for root, found in folder.copies.items():
        for path in sorted(folder.known.others(found)):
            is_known = path in folder.known.hashes or path in folder.known.folders
            if is_known or (room := room - 1) >= 0:
                facts = file_facts(folder, root, path, found[path])
                if rendered and found[path].sha256 and not edits.still_loads(folder, rendered, root, path):
                    facts = facts.replace(loads=False)
                yield facts
    # Beside the copy, a file is concerned only if the whole folder goes, or if it has the copy's name.
    for name in folder.contents.loose[:MAX_OUTPUT]:
        if not folder.stays or name == folder.placed.inner:
            yield FileFacts(path=printable(name), wanted="other")


def _written(folder: ManagedDir) -> Literal["known", "unknown", "no"]:
    if not folder.earlier:
        return "no"
    return "known" if any(each.tree for each in folder.earlier) else "unknown"


def _holds_wanted(folder: ManagedDir, found: Scan) -> bool:
    others = set(folder.known.others(found))
    return all(path in found and path not in others for path in folder.wanted)


def _marker(folder: ManagedDir, plugin: str, found: Scan) -> Marker | None:
    marker = folder.target.harness.ownership.marker
    if not marker:
        return None
    if (holder := found.get(posixpath.dirname(marker))) and holder.kind not in ("entered", "closed"):
        return "cut-off"
    here = found.get(marker)
    if not here or not folder.known.written or folder.known.wrote(marker, here, copied=False):
        return None
    meanings = [each.marker for each in folder.earlier]
    return edits.of_marker(folder.read("", marker), plugin, meanings) if here.sha256 else "edited"
