"""What the planner is given beside the observation and the history, and what it answers."""

from dataclasses import field
from typing import Literal, cast

from store.model.installation import AS_RECIPE, Rename
from store.model.record import Record


class Wanted(Record):
    name: str
    digest: str
    layout_hash: str = field(metadata=AS_RECIPE)
    source: str = ""  # as in `Installation`
    renames: tuple[Rename, ...] = ()
    name_taken: bool = False  # a template's plain skill has the folder that it would get


class Circumstances(Record):
    """All else that a decision may depend on, so that it can be replayed."""

    budget: float
    spent: float = 0
    handled: tuple[str, ...] = ()  # plugins already dealt with in this start
    enabled: bool = True  # off: nothing is wanted
    repair: bool = False
    cli_version: str | None = None
    mounted: bool = False  # the home is a sandbox's
    refusal: str | None = None  # the harness-config's own words for allowing no plugins
    layout_version: int = 1  # of the descriptions that gave the layout hashes


# Why a plugin is to be installed, removed or tidied. adopted: someone else installed it.
# To tidy changes nothing that a harness loads, and is not reported. equivalent: its layout hash has changed and its
# files have not, so it is only recorded anew. alias: the server for which an old path was kept has ended.
Need = Literal[
    "new", "changed", "layout", "drift", "repair", "unfinished", "adopted", "unwanted", "equivalent", "alias"
]  # fmt: skip
# Why that is not done after all.
Hindrance = Literal["budget", "refused", "blocked", "unreadable", "foreign"]


class Conflict(Record):
    """What is in the way. The paths are relative to the home."""

    kind: Literal[
        "occupied", "not-a-folder", "intruder", "marker", "namesake", "skill-name",  # foreign
        "files", "newer",  # blocked
        "harness-config", "mounted", "too-old",  # refused
        "recorded",  # by release 0.1.0, in words alone
    ]  # fmt: skip
    path: str = ""
    files: tuple[str, ...] = ()  # in the folder at `path`


class Keeping(Record):
    """Which of a user's files stay with the plugin. The others are saved aside."""

    output: bool = False  # files that we never wrote
    edits: bool = False  # edited files that the wanted version leaves unchanged
    orphans: bool = False  # edited files that the wanted version no longer has


class FolderPlan(Record):
    """What becomes of a folder that exists, or did."""

    path: str
    # update: change what differs from the wanted copy. retire: take it away.
    # prune: delete our files and leave the rest. leave: do not touch it.
    how: Literal["update", "retire", "prune", "leave"]
    keep: tuple[str, ...] = ()  # the user's files that were seen, by their fate
    save: tuple[str, ...] = ()
    keeping: Keeping | None = None  # the rule that gave those, for files that come later; None keeps nothing
    together: bool = (
        True  # several changes appear at one moment, by way of a mirror; False: one after another
    )


class Action(Record):
    kind: Literal["install", "remove", "tidy", "defer", "give-up"]
    plugin: str
    cause: Need | Hindrance
    instead_of: Need | None = None  # with a hindrance: the need that goes unmet, if there is one
    conflict: Conflict | None = None
    faults: tuple[str, ...] = ()  # the kinds of findings that it fixes
    folders: tuple[FolderPlan, ...] = ()
    keeps_keys: tuple[str, ...] = ()  # servers that keep the user's keys; the others' are saved aside
    restart: bool = False  # a server is running from the copy that changes
    quote: str = ""  # words that are not the planner's: an error, a refusal, or the reason that 0.1.0 logged

    @property
    def need(self) -> Need | None:
        """What the plugin needs, whether or not it gets it."""
        return self.instead_of if self.kind in ("defer", "give-up") else cast(Need, self.cause)


class Skip(Record):
    name: str
    reason: str


class Status(Record):
    """The result of a start: the content of Scion's status file."""

    harness: str
    cli_version: str | None = None
    installed: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    skipped: tuple[Skip, ...] = ()
    updated_at: str | None = None
