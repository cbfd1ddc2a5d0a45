"""What was seen in a home: facts about plugins, and no verdict on them. A registry's text is never among them."""

from dataclasses import field
from typing import Literal

from store.model.installation import Role
from store.model.record import Record

FindingKind = Literal["missing", "edited", "mode-changed", "stray", "unregistered", "disabled"]


class Finding(Record):
    """One difference between the disk and what we last wrote."""

    kind: FindingKind
    path: str


class FileFacts(Record):
    """Something in a plugin's folder whose content we never wrote: an edited file, or runtime output."""

    path: str  # in the copy
    written: bool = False  # we did write a file at this path
    # What the wanted version has there. same: the very file that we wrote. other: anything else, there or above.
    wanted: Literal["nothing", "same", "other"] = "nothing"
    regular: bool = True  # False: a folder, or a file that cannot be read
    loads: bool = True  # False: the harness would refuse it


# The generated file that makes a folder a plugin, if it is not as we wrote it.
# damaged: emptied or mistyped. edited: other JSON under the plugin's name. renamed: it names another plugin.
# cut-off: its folder has been replaced with something else.
Marker = Literal["damaged", "edited", "renamed", "cut-off"]


class FolderFacts(Record):
    """A folder that we wrote in, or want to."""

    path: str
    role: Role = "plugin"
    inner: str = ""  # the subfolder that holds the copy, if one does
    occupant: Literal["folder", "other"] | None = "folder"
    # known: by the log, with its content. unknown: taken over unseen. no: it is someone else's.
    written: Literal["known", "unknown", "no"] = "known"
    # here: the plugin is wanted at this path. elsewhere: another folder takes over its role.
    wanted: Literal["here", "elsewhere", "no"] = "here"
    takeover: Literal["never", "identical", "always"] = "never"  # as the harness's description has it
    identical: bool = False  # though we did not write it, it holds every wanted file
    recopied: bool = False  # the harness may copy a plugin here by itself
    intruders: tuple[str, ...] = ()  # paths in it that only another plugin or skill would have
    marker: Marker | None = None
    witnessed: bool = False  # it still has the generated file that a replacement would lack
    files: tuple[FileFacts, ...] = ()  # of runtime output, only the first few


class EntryFacts(Record):
    """A server of ours in a registry that is about to be rewritten, and to which the user has added keys."""

    file: str
    name: str
    same_recipient: bool  # the wanted one has the same source, and the same origin or program


# The setting of a plugin that loads once the user has trusted its project, which the harness asks them to do.
UNTRUSTED = "untrusted"


class Switch(Record):
    """A setting of the harness that keeps it from loading a plugin that is in place, or a part of it."""

    kind: Literal["plugin", "skill", "server"]
    setting: str
    file: str = ""
    name: str = ""  # the bundle's name for the part; for a plugin, whatever the setting names


class LoggedVerdict(Record):
    """Release 0.1.0 logged these sentences in place of the facts behind them."""

    foreign: str | None = None
    occupant: str = ""
    blocked: str | None = None


class PluginFacts(Record):
    findings: tuple[Finding, ...] = ()
    folders: tuple[FolderFacts, ...] = ()
    entries: tuple[EntryFacts, ...] = ()
    namesakes: tuple[str, ...] = ()  # registries that have the user's own entry where one of ours belongs
    switches: tuple[Switch, ...] = ()
    error: str | None = None  # from the system or a parser, if it could not be looked at
    error_path: str = ""  # the file or folder that the error is about, if it names one
    gone: tuple[
        str, ...
    ] = ()  # the outermost missing folders above its own and its registries; "." is the home
    newer: bool = False  # the home has a version that the log does not know
    aliased: bool = False  # the path of an earlier version still leads to it
    running: bool = False  # one of its servers is; asked only if it is aliased or is to change
    # The wanted layout that it was compared with, if that is not the one on record, and whether they agree.
    compared_with: str = ""
    equivalent: bool = False
    verdict: LoggedVerdict | None = None

    @property
    def awaits_trust(self) -> bool:
        """Whether that is all that keeps the harness from loading it."""
        return {each.setting for each in self.switches if each.kind == "plugin"} == {UNTRUSTED}

    @property
    def symptoms(self) -> set[str]:
        """The kinds of things that are amiss. An update that is merely pending has none."""
        odd = (f.occupant == "other" or f.written == "no" or f.intruders or f.marker for f in self.folders)
        others = {
            "contested": any(odd) or self.namesakes or self.newer or self.verdict,
            "unloaded": any(each.kind == "plugin" and each.setting != UNTRUSTED for each in self.switches),
            "unreadable": self.error,
        }
        return {finding.kind for finding in self.findings}.union(filter(others.get, others))


class UsersNames(Record):
    """Those of the user's own servers and skills that have a name which one of ours would get."""

    servers: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    # In a project, by plugin: the parts of another version in the home, which would load beside ours.
    rival_servers: dict[str, tuple[str, ...]] = field(default_factory=dict)
    rival_skills: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The user's own of its name, as the harness knows them.
    rival_plugins: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Observation(Record):
    plugins: dict[str, PluginFacts] = field(default_factory=dict)  # only those with any fact
    names: UsersNames | None = None
    unmanaged: tuple[str, ...] = ()
    # Each is a plugin, and the state or status file that is wrong about it.
    false_claims: tuple[tuple[str, str], ...] = ()
