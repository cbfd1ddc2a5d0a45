"""The folder of a manifest, which is shared through git: what it may name, and how its plugins' folders are read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from store.errors import NotThisAgents
from store.model.bundle import Bundle
from store.staged.stage import Stage
from store.text import printable
from store.tree import DIRECTORY, Tree, parents

MANIFEST, LOCK = "plugkeep.toml", "plugkeep.lock"


class Checkout(NamedTuple):
    folder: str  # a real path
    confined: bool  # a project's, which may be a stranger's: nothing on this machine outside it is read

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(path)))

    def require_inside(self, path: str) -> None:
        if self.confined and not PurePath(os.path.realpath(path)).is_relative_to(self.folder):
            raise NotThisAgents(
                f"{printable(path)} leads outside the project {self.folder}; "
                "copy the plugin into the project, or name a repository that has it"
            )

    def require_remote(self, url: str) -> None:
        """A repository on disk has its own config, which can lead git anywhere."""
        if self.confined and url.startswith(("/", "file:")):
            raise NotThisAgents(
                "a project cannot take a repository on this machine, which its other clones lack; "
                "give an https or ssh address, or a folder inside the project with no ref"
            )

    def require_links_inside(self, paths: Iterable[str]) -> None:
        """For a project that is only a part of its repository, throughout which links are followed."""
        ahead, seen = list(paths), set()
        while ahead and self.confined:
            self.require_inside(path := ahead.pop())
            if (real := os.path.realpath(path)) not in seen:
                seen.add(real)
                with suppress(OSError), os.scandir(real) as scan:
                    ahead += (each.path for each in scan if each.is_symlink() or each.is_dir())


def as_committed(bundle: Bundle, stage: Stage) -> Bundle:
    """A folder's bundle as every clone has it: with LF line ends, no empty folder, and no lock of its own digest."""
    trees = {address: _as_committed(stage.tree(address), stage) for address in {bundle.digest, bundle.clean}}
    digest, clean = (stage.add_tree(trees[address]) for address in (bundle.digest, bundle.clean))
    return bundle.replace(digest=digest, clean=clean)


def _as_committed(tree: Tree, stage: Stage) -> Tree:
    files = {
        path: node._replace(sha256=_with_lf(node.sha256, stage))
        for path, node in tree.items()
        if node.sha256 and os.path.basename(path) not in (MANIFEST, LOCK)
    }
    return {folder: DIRECTORY for path in files for folder in parents(path)} | files


def _with_lf(sha: str, stage: Stage) -> str:
    """Git converts a text file whole, so one with mixed line ends is as it was committed."""
    data = stage.read(sha)
    lines = data.count(b"\r\n")
    if lines and lines == data.count(b"\n") == data.count(b"\r") and b"\0" not in data:
        return stage.add_bytes(data.replace(b"\r\n", b"\n"))
    return sha
