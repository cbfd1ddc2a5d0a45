"""A folder's content as a value: every path in it, with each file's hash and execute bit.

A tree's listing is the text that Scion hashes, so Scion's digest of a bundle is also the tree's address.
"""

import hashlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple


class Node(NamedTuple):
    sha256: str
    executable: bool = False

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


DIRECTORY = Node("")

# Keys are relative, "/"-separated and decoded as `os.fsdecode` does. Every parent folder has a key.
Tree = dict[str, Node]

MAX_ENTRIES = 10_000
MAX_BYTES = 100 << 20
MAX_DEPTH = 32

# A path may hold a newline but no NUL, so a directory's record ends where the next record begins.
_RECORD = re.compile(r"f\0([^\0]+)\0([01])\0([0-9a-f]{64})\n|d\0([^\0]+?)\n(?=[df]\0|\Z)")


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def listing(tree: Tree) -> bytes:
    records = (
        f"d\0{path}" if node == DIRECTORY else f"f\0{path}\0{node.executable:d}\0{node.sha256}"
        for path, node in tree.items()
    )
    return b"".join(record + b"\n" for record in sorted(map(os.fsencode, records)))


def parse_listing(data: bytes) -> Tree:
    return {
        file or directory: Node(sha, executable == "1")
        for file, executable, sha, directory in _RECORD.findall(os.fsdecode(data))
    }


def digest(tree: Tree) -> str:
    return f"sha256:{sha256(listing(tree))}"


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def without(tree: Tree, *paths: str) -> Tree:
    """The tree less these paths and everything below them."""
    gone = tree.keys() & paths
    if not gone:
        return dict(tree)
    return {path: node for path, node in tree.items() if path not in gone and gone.isdisjoint(parents(path))}


def below(tree: Tree, folder: str) -> Tree:
    """What is inside `folder`, as a tree of its own."""
    prefix = f"{folder}/"
    return {path.removeprefix(prefix): node for path, node in tree.items() if path.startswith(prefix)}
