"""An agent's state at one moment: the fold of its events up to then."""

from dataclasses import dataclass, field

from store.model import events
from store.model.bundle import Bundle
from store.model.decision import FolderPlan, Status, Wanted
from store.model.installation import Installation, Scaffold
from store.model.observation import Observation
from store.model.settings import Settings
from store.model.trail import Trail

# Raise this when the state or the fold changes: snapshots of any other version are ignored.
FOLD_VERSION = 4


@dataclass(slots=True)
class HarnessState:
    installed: dict[str, Installation] = field(default_factory=dict)
    # Intents with no outcome, and adoptions: what may be on disk beside `installed`. Empty for a removal.
    unfinished: dict[str, list[Installation]] = field(default_factory=dict)
    interrupted: dict[str, tuple[FolderPlan, ...]] = field(default_factory=dict)  # of the last such intent
    leftovers: dict[str, Installation] = field(default_factory=dict)
    scaffolding: list[Scaffold] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)  # in a row
    deferrals: dict[str, int] = field(default_factory=dict)  # in a row, for lack of time
    wanted: tuple[Wanted, ...] = ()  # by the last plan
    layout_version: int = 0  # of that plan
    outdated: bool = True  # something that `wanted` depends on has changed since
    observed: Observation = field(default_factory=Observation)
    cli_version: str | None = None
    status: Status | None = None

    @property
    def recorded(self) -> set[str]:
        """The plugins that are ours to update and to remove."""
        return self.installed.keys() | self.unfinished.keys()

    def written(self, plugin: str) -> list[Installation]:
        """Every installation of which a part may be on disk, oldest first."""
        settled = (self.leftovers.get(plugin), self.installed.get(plugin))
        copies = (*settled, *self.unfinished.get(plugin, ()))
        return [each for each in copies if each and (each.folders or each.entries)]

    def present(self, plugin: str) -> Installation | None:
        """The copy that the harness has, whether we installed it or took it over."""
        adopted = (each for each in reversed(self.unfinished.get(plugin, ())) if each.adopted)
        return next(adopted, self.installed.get(plugin))

    def _observed(self, event: events.Observed) -> None:
        self.outdated |= event.observation.names != self.observed.names
        self.observed = event.observation

    def _planned(self, event: events.Planned) -> None:
        if event.wanted is not None:
            self.wanted = event.wanted
        self.layout_version, self.outdated = event.circumstances.layout_version, False
        self.cli_version = event.circumstances.cli_version or self.cli_version
        for action in event.actions:
            if action.cause == "budget":
                self.deferrals[action.plugin] = self.deferrals.get(action.plugin, 0) + 1

    def _started(self, event: events.Started) -> None:
        self.status = event.status
        self.cli_version = event.status.cli_version or self.cli_version
        if self.observed.false_claims:
            self.observed = self.observed.replace(false_claims=())

    def _adopted(self, event: events.Adopted) -> None:
        self._begin(event.plugin, event.installation)

    def _intended(self, event: events.Intended) -> None:
        self._begin(event.plugin, event.installation)
        self.interrupted[event.plugin] = event.folders
        self.scaffolding += [made for made in event.scaffolding if made not in self.scaffolding]

    def _installed(self, event: events.Installed) -> None:
        leftovers = self.leftovers.get(event.plugin)
        self._finish(event.plugin)
        self.installed[event.plugin] = event.installation
        if leftovers and not event.installation.folders:
            self.leftovers[event.plugin] = leftovers

    def _removed(self, event: events.Removed) -> None:
        written = self.written(event.plugin)
        self._finish(event.plugin)
        self.installed.pop(event.plugin, None)
        if event.leftovers and written:
            self.leftovers[event.plugin] = written[-1]
        if not self.recorded:
            self.scaffolding = []

    def _failed(self, event: events.Failed) -> None:
        self.failures[event.plugin] = self.failures.get(event.plugin, 0) + 1
        self.deferrals.pop(event.plugin, None)
        if event.undone:
            self.unfinished.pop(event.plugin, None)
            self.interrupted.pop(event.plugin, None)

    def _begin(self, plugin: str, installation: Installation | None) -> None:
        earlier = [other for other in self.unfinished.get(plugin, ()) if other != installation]
        self.unfinished[plugin] = [*earlier, installation] if installation else earlier

    def _finish(self, plugin: str) -> None:
        for notes in (self.unfinished, self.interrupted, self.leftovers, self.failures, self.deferrals):
            notes.pop(plugin, None)
        if plugin in self.observed.plugins:
            others = {name: seen for name, seen in self.observed.plugins.items() if name != plugin}
            self.observed = self.observed.replace(plugins=others)


# A table, since this is looked up for every event.
_HARNESS_FOLDS = {
    kind: getattr(HarnessState, f"_{kind}")
    for kind, model in events.EVENT_TYPES.items()
    if issubclass(model, events.HarnessEvent)
}


@dataclass(slots=True)
class AgentState:
    name: str
    seq: int = 0  # of the last event folded in
    count: int = 0
    settings: Settings | None = None
    revision: events.Provisioned | None = None
    forgotten: bool = False
    harnesses: dict[str, HarnessState] = field(default_factory=dict)
    templates_observed: events.TemplatesObserved | None = None  # since this revision
    trail: Trail = field(default_factory=Trail)
    record: events.RecordSynced | None = None
    withheld: bool = False  # by Scion, from the latest start
    deleted: bool = False  # by Scion, with its home

    @property
    def managed(self) -> bool:
        return self.settings is not None and not self.forgotten

    @property
    def bundles(self) -> dict[str, Bundle]:
        return self.revision.wanted if self.revision else {}

    def bundles_in(self, harness: str) -> dict[str, Bundle]:
        """Less those that are disabled there, or are for other harnesses."""
        return self.revision.wanted_in(harness) if self.revision else {}

    @property
    def templates(self) -> tuple[str, ...]:
        return self.revision.templates if self.revision else ()

    def harness(self, name: str) -> HarnessState:
        return self.harnesses.get(name) or HarnessState()

    def observed(self, harness: str) -> Observation:
        return self.harness(harness).observed

    def apply(self, event: events.Event, seq: int = 0) -> None:
        """`seq` is 0 for an event that is not in the log yet."""
        if seq:
            self.trail.note(seq, event, self)
            self.seq = seq
        self.count += 1
        if event.type in _HARNESS_FOLDS:
            self._apply_to_harness(event)  # type: ignore[arg-type]
        elif isinstance(event, events.Configured):
            if self.deleted or (self.settings and self.settings.home != event.settings.home):
                self.harnesses, self.record, self.withheld = {}, None, False  # they are of another home
            self.settings, self.forgotten, self.deleted = event.settings, False, False
            self._outdate_plans()
        elif isinstance(event, events.Provisioned):
            self.revision, self.templates_observed = event, None
            self._outdate_plans()
        elif isinstance(event, events.TemplatesObserved):
            self.templates_observed = event
        elif isinstance(event, events.RecordSynced):
            self.record = event
        elif isinstance(event, events.IndexSeen):
            self.withheld = event.withheld
        elif isinstance(event, events.Forgotten):
            self.forgotten, self.deleted = True, event.cause == "deleted"

    def _outdate_plans(self) -> None:
        for history in self.harnesses.values():
            history.outdated = True

    def _apply_to_harness(self, event: events.HarnessEvent) -> None:
        if event.harness not in self.harnesses:
            self.harnesses[event.harness] = HarnessState()
        _HARNESS_FOLDS[event.type](self.harnesses[event.harness], event)
