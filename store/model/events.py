"""Everything that can happen, as it is kept in the log.

Stored events are never rewritten. A field may be added with a default; any other change takes a new `version`
and a step in `upcasting.py`.
"""

import json
from dataclasses import field
from typing import ClassVar, Literal, NamedTuple

from pydantic_core import ValidationError

from store.errors import StoreError
from store.model.bundle import Bundle, Scope, Skipped
from store.model.codec import validator
from store.model.decision import Action, Circumstances, FolderPlan, Status, Wanted
from store.model.installation import Installation, Scaffold
from store.model.observation import Observation
from store.model.record import Record, Warnings
from store.model.settings import Settings
from store.model.upcasting import UPCASTS

EVENT_TYPES: dict[str, type["Event"]] = {}


class Event(Record):
    type: ClassVar[str]
    version: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type" in vars(cls):
            EVENT_TYPES[cls.type] = cls


class ExperimentSet(Event):
    """The flag for agents that Scion does not manage. It belongs to no agent."""

    type = "experiment_set"
    on: bool


class HubFlagRead(Event):
    """What Scion's Hub says of the flag, logged when that changes. It belongs to no agent."""

    type = "hub_flag_read"
    on: bool | None  # None: unknown


class Configured(Event):
    type = "configured"
    settings: Settings


class Provisioned(Event):
    """A revision: the whole of what an agent should have."""

    type = "provisioned"
    revision: int
    cause: Literal[
        "provision", "sync", "scion", "manifest",
        "rollback", "add", "remove", "update", "disable", "enable", "harnesses", "adopt"
    ] = "provision"  # fmt: skip
    restores: int | None = None  # the revision that a rollback went back to
    templates: tuple[str, ...] = ()  # absolute folders, parent first
    bundles: tuple[Bundle, ...] = ()  # from the templates
    added: tuple[Bundle, ...] = ()  # one by one; these outlive the templates
    scopes: dict[str, Scope] = field(default_factory=dict)  # by plugin; one without is on in every harness
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def wanted(self) -> dict[str, Bundle]:
        return {bundle.name: bundle for bundle in self.bundles + self.added}

    @property
    def adopted(self) -> set[str]:
        """These never follow the agent into a new harness, which may load the original."""
        return {bundle.name for bundle in self.added if bundle.origin.adopted_from}

    def wanted_in(self, harness: str) -> dict[str, Bundle]:
        off = {name for name, scope in self.scopes.items() if not scope.is_on(harness)}
        return {name: bundle for name, bundle in self.wanted.items() if name not in off}


class TemplatesObserved(Event):
    """How the templates, and added folders that are followed, differ from what is staged. Logged on a change."""

    type = "templates_observed"
    # Each plugin that was added, changed or dropped there, to its folder.
    moved: dict[str, str] = field(default_factory=dict)
    invalid: str | None = None  # why they would now be rejected, or are not followed


class RecordSynced(Event):
    """Scion's control-plane record of the agent holds this revision."""

    type = "record_synced"
    revision: int
    fingerprint: str  # of the record's index


class ManifestSynced(Event):
    """The agent's manifest and lock have all that its revisions up to this one are to write there."""

    type = "manifest_synced"
    revision: int
    plugins: tuple[str, ...] = ()  # those of its added plugins that are the manifest's


class IndexSeen(Event):
    """Whether Scion held the agent's plugins back from its latest start, logged when that changes."""

    type = "index_seen"
    withheld: bool


class Forgotten(Event):
    type = "forgotten"
    # The other two are Scion's doing, and last only until it has the agent again.
    cause: Literal["user", "deleted", "soft-deleted"] = "user"
    purged: tuple[str, ...] = ()  # what was deleted from its home


class Imported(Event):
    """Another machine's history was read in, up to here. It belongs to no agent."""

    type = "imported"
    history: str  # the hash of that log's first event
    events: int  # how many of that log's events are here now
    digest: str  # of those events, so that a later export is known to continue them
    names: dict[str, str]  # each name there, to its name here; "" becomes the machine's "@label"


class HarnessEvent(Event):
    harness: str


class Observed(HarnessEvent):
    """Logged only when it differs from what the log already implies."""

    type = "observed"
    version = 2
    observation: Observation


class Planned(HarnessEvent):
    """A decision. Its other inputs are the observation and the history as folded up to here."""

    type = "planned"
    version = 2
    wanted: tuple[Wanted, ...] | None = None  # None: as in the previous plan
    circumstances: Circumstances
    actions: tuple[Action, ...] = ()


class Started(HarnessEvent):
    """The end of a start."""

    type = "started"
    trigger: str  # the command, or the part of the service, that asked for it
    enabled: bool = True
    seconds: float = 0
    status: Status
    warnings: tuple[str, ...] = ()
    created: tuple[str, ...] = ()  # the folders and lock files that it made around the plugins


class PluginEvent(HarnessEvent):
    plugin: str


class Adopted(PluginEvent):
    """The home's state file lists an install that this log does not know, such as one by Scion."""

    type = "adopted"
    version = 2
    installation: Installation


class Intended(PluginEvent):
    """Durable before the first effect. Until an outcome follows, the home may hold any mix of old and new."""

    type = "intended"
    installation: Installation | None = None  # None: a removal
    scaffolding: tuple[Scaffold, ...] = ()
    folders: tuple[FolderPlan, ...] = ()  # as planned, for whoever has to finish it


class Outcome(PluginEvent):
    spent: float = 0  # seconds into the start
    warnings: Warnings = ()


class Installed(Outcome):
    type = "installed"
    version = 2
    installation: Installation


class Removed(Outcome):
    type = "removed"
    given_up: bool = False
    leftovers: bool = False  # its folder stays, holding files that are not ours


class Failed(Outcome):
    type = "failed"
    error: str
    undone: bool = False  # the home is as it was before the intent


class Logged(NamedTuple):
    seq: int
    at: str  # UTC, as 2027-01-02T12:00:00.000000Z
    agent: str  # empty for an event of the whole store
    event: Event


def decode(seq: int, kind: str, version: int, body: str) -> Event:
    model = EVENT_TYPES.get(kind)
    if model is None or version > model.version:
        raise StoreError(f"event {seq} was written by a newer plugkeep; upgrade plugkeep to read this store")
    try:
        current = body if version == model.version else _upcast(kind, range(version, model.version), body)
        event: Event = validator(model).validate_json(current)
    except ValidationError as error:
        raise StoreError(f"event {seq} in the store is damaged: {error.errors()[0]['msg']}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise StoreError(
            f"event {seq} in the store is damaged: it is not a version {version} {kind}"
        ) from None
    return event


def _upcast(kind: str, versions: range, body: str) -> str:
    fields = json.loads(body)
    for version in versions:
        UPCASTS[kind, version](fields)
    return json.dumps(fields)
