"""What was written into a home for one plugin in one harness.

Paths are relative to the home. Only a harness folder that the user moved out of their own home is absolute.
A path in a project starts with `<project>/`, or in its git folder with `<git>/`, so that it can move with them.
"""

from dataclasses import field
from typing import Any, Literal

from store.model.bundle import PartKind, Skipped
from store.model.record import Record
from store.secrets import sealed

# plugin: the copy that the harness runs. skills: a copy of the skills alone.
# source: what the harness copies from, which must stay pristine. cache: a copy that the harness's CLI made.
Role = Literal["plugin", "skills", "source", "cache"]

# A layout hash stands for all that decided a plugin's layout. It is stored under its first name.
AS_RECIPE = {"stored_as": "recipe"}


class Placed(Record):
    """A folder that holds a copy of the plugin, or of its skills."""

    path: str
    role: Role = "plugin"
    tree: str | None  # None: taken over with its content unknown
    inner: str = ""  # the tree is in this subfolder, which must be the only one
    also: tuple[str, ...] = ()  # trees that the harness itself may copy here
    marker: str = ""  # a hash of the meaning of the generated file that makes it a plugin, if it has one
    # Where copies are built unseen; by default beside it, under a dot name.
    staging_dir: str | None = field(default=None, metadata={"stored_as": "workshop"})


class Entry(Record):
    """One fact in a registry: a file that we share with its harness and its user.

    key: `path` holds `value`. item: the list at `path` has `value`. Either may have more keys than `value`.
    A veto turns that round: it is how a user disables the plugin, so it must not be there.
    Several plugins may have the same entry, which then stays until the last of them goes.
    """

    file: str
    format: Literal["json", "toml", "yaml", "text", "exclude"]
    path: tuple[str, ...] = ()
    value: Any = None
    kind: Literal["key", "item"] = "key"
    veto: bool = False
    match: tuple[str, ...] = ()  # the keys that identify an item in its list
    mark: tuple[str, ...] | None = None  # where the user may have a namesake: the part that tells ours
    # More keys of the value, which the harness may change: written, never compared.
    unchecked: dict[str, Any] = field(default_factory=dict)
    # Keys that the harness expects in the file: written if it is empty, and removed again once they are alone.
    preamble: dict[str, Any] = field(default_factory=dict)
    renamable: bool = False  # its last key is a name that we choose, and change if the user takes it
    strict: bool = False  # the harness ignores the file unless it is JSON with no comment or trailing comma
    fence: bool = False  # it confines the plugin, so it is written before all else and removed after
    by_cli: bool = False  # written by the harness's CLI, and only read by us
    recipient: str = ""  # a hash of who gets a server's settings: its source, and its origin or program

    def sealed(self) -> "Entry":
        """As the log may hold it."""
        return self.replace(value=sealed(self.value)) if self.renamable else self


# A registry file, or a table in it, that we created and so remove again once it is empty: (file, *keys).
Scaffold = tuple[str, ...]


class Rename(Record):
    """A skill or server that is installed under another name than its author's."""

    kind: Literal["skill", "server"]
    name: str  # the bundle's
    to: str
    # yours: the user has the name. plugin: an earlier plugin has. spelling: the harness cannot take it as it is.
    cause: Literal["yours", "plugin", "spelling"]
    holder: str = ""  # that plugin


class Lack(Record):
    """Commands, sub-agents or hooks that a harness does not get. Unlike a skip, it leaves the plugin whole."""

    kind: PartKind
    names: tuple[str, ...]
    reason: str


class Installation(Record):
    digest: str
    version: str = ""
    source: str = ""  # a hash of where the bundle came from; empty if that is not known
    layout_hash: str = field(metadata=AS_RECIPE)
    adopted: bool = False  # found in the home, so nothing is known of what decided its layout
    folders: tuple[Placed, ...] = ()
    described_tree: str = ""  # the first folder's with our own marker, if it kept one that means the same
    entries: tuple[Entry, ...] = ()
    data: str | None = None  # PLUGIN_DATA, where we have to create it
    borrowed: str | None = None  # another harness's copy, in a shared folder, from which its skills load
    native_ref: dict[str, str] = field(default_factory=dict)  # for the state file
    # The bundle's name for each, to the name that it is installed under.
    skills: dict[str, str] = field(default_factory=dict)
    servers: dict[str, str] = field(default_factory=dict)
    renames: tuple[Rename, ...] = ()
    skipped: tuple[Skipped, ...] = ()  # by this harness; the bundle lists those that are invalid in all
    # The names of the commands, sub-agents and hooks that it gets.
    parts: dict[PartKind, tuple[str, ...]] = field(default_factory=dict)
    lacks: tuple[Lack, ...] = ()
    notes: tuple[str, ...] = ()  # steps that are left to the user before such a part works
    # By server, the variables that it cannot do without.
    needs: dict[str, tuple[str, ...]] = field(default_factory=dict)
    empty: bool = False  # the harness gets no part of it, so it does not count as installed

    def as_described(self) -> "Installation":
        """With our own marker in place of one that was kept, and so independent of the home."""
        if not self.described_tree:
            return self
        first, *others = self.folders
        folders = (first.replace(tree=self.described_tree), *others)
        return self.replace(folders=folders)

    def is_laid_out_as(self, other: "Installation") -> bool:
        """Whether the two put the same things in a home."""
        return self._written() == other._written()

    def _written(self) -> object:
        folders = [(folder.path, folder.inner, folder.tree) for folder in self.folders]
        entries = [entry.replace(recipient="") for entry in self.entries]
        return self.digest, folders, entries, self.data, self.borrowed, self.native_ref
