"""Making a start's report: its status, and its warnings in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from reconcilers.fs import status_file
from reconcilers.observe.observer import Observer
from reconcilers.plan.conflicts import foreign
from reconcilers.plan.ownership import Occasion, kept_edits
from reconcilers.report import Change, Report
from reconcilers.target import Target
from reconcilers.wording import NOTHING_TO_INSTALL, OUT_OF_TIME, Wording, nothing_in
from store.model.bundle import Bundle, Skipped
from store.model.decision import Action, Skip, Status
from store.model.events import Outcome, Removed
from store.model.installation import Installation
from store.model.observation import PluginFacts
from store.notice import Notice
from store.text import some_of


class Reporter:
    """Reads the state as a start has left it. A plugin counts as installed only if the last look confirms it."""

    def __init__(self, target: Target, observer: Observer, cli_version: str | None) -> None:
        self._target = target
        self._name = target.harness.name
        self._history = target.history
        self._observer = observer
        self._cli_version = cli_version
        self._wording = Wording(self._name, target.settings, cli_version)
        self._changes: list[Change] = []
        self._bundles = observer.desired.bundles
        self._copies = {
            name: copy
            for name, bundle in self._bundles.items()
            if (copy := self._history.installed.get(name)) and copy.digest == bundle.digest
        }
        self._empty = {name: copy for name, copy in self._copies.items() if copy.empty}
        seen = self._history.observed.plugins
        self._unloaded = {name: why for name in seen if (why := self._wording.unloaded(seen[name]))}

    def add(self, action: Action, version: str, outcome: Outcome | None) -> None:
        if action.kind != "tidy":
            self._changes.append(Change(action, version, self._wording.reason(action), outcome))

    def report(self, *, show_version: bool) -> Report:
        status = self._status(self._cli_version if show_version else None)
        return Report(
            self._target.journal.state.name,
            status,
            self._changes,
            list(dict.fromkeys([*self._notes(), *self._problems(status), *self._advice()])),
            empty={name: _is_expected_to_load(self._bundles[name]) for name in self._empty},
            partial={name: lacking for name in status.installed if (lacking := self._lacking(name))},
            unloaded=list(self._unloaded),
            awaiting_trust=self._awaiting_trust({skip.name: skip.reason for skip in status.skipped}),
        )

    def _status(self, cli_version: str | None) -> Status:
        history, changes = self._history, self._changes
        skipped = {change.action.plugin: problem for change in changes if (problem := change.problem)}
        skipped |= {
            name: _nothing_to_install(self._bundles[name], copy) for name, copy in self._empty.items()
        }
        for name, facts in history.observed.plugins.items():
            if name in self._bundles and (doubt := self._doubt(name, facts)):
                skipped.setdefault(name, doubt)
        installed = self._copies.keys() - skipped.keys()
        present = {name for name in history.recorded if history.present(name)}
        removed = (
            c.action.plugin for c in changes if isinstance(c.outcome, Removed) and not c.outcome.given_up
        )
        return Status(
            harness=self._name,
            cli_version=cli_version,
            installed=tuple(sorted(installed)),
            stale=tuple(sorted(present.difference(installed, self._empty, self._awaiting_trust(skipped)))),
            removed=tuple(sorted(removed)),
            skipped=tuple(Skip(name=name, reason=reason) for name, reason in skipped.items()),
            updated_at=status_file.now(),
        )

    def _awaiting_trust(self, skipped: Mapping[str, str]) -> list[str]:
        """Of the plugins that are skipped for these reasons, those that are whole and as wanted."""
        unloaded = (
            name for name in self._copies if name in skipped and skipped[name] == self._unloaded.get(name)
        )
        return [name for name in unloaded if self._history.observed.plugins[name].awaits_trust]

    def _doubt(self, name: str, facts: PluginFacts) -> str | None:
        kept = self._kept_edits(facts)
        faults = [f"{each.path} is {each.kind}" for each in facts.findings if each.path not in kept]
        contested = foreign(facts, Occasion(self._target.harness.ownership), ours=True)
        occupant = contested and self._wording.conflict(name, contested)
        return facts.error or occupant or some_of(faults) or self._unloaded.get(name)

    def _kept_edits(self, facts: PluginFacts) -> list[str]:
        return list(kept_edits(facts, Occasion(self._target.harness.ownership)))

    def _lacking(self, name: str) -> tuple[Skipped, ...]:
        withheld = self._wording.withheld(self._history.observed.plugins.get(name))
        return *self._bundles[name].skipped, *self._copies[name].skipped, *withheld

    def _notes(self) -> Iterator[str]:
        observer = self._observer
        if observer.files.was_corrupt:
            yield f"agent plugins: {observer.files.state} is corrupt or unreadable; the log is used in its place"
        if kept := list(observer.claims.kept):
            again = "add or apply" if self._target.journal.state.templates else "add"
            yield (
                f"agent plugins: kept {some_of(kept)}, which the home has and the log does not know; "
                f"{again} each to manage it again, or `plugkeep remove` it"
            )
        yield from (
            f"agent plugins: cannot tell which are disabled: {error}" for error in observer.unreadable
        )
        for change in self._changes:
            # Why it has nothing to install is said at every start, so each skip need not be.
            empty = self._empty.get(change.action.plugin)
            said = {skip.cause for skip in empty.skipped} if empty else ()
            for warning in map(Notice.of, change.outcome.warnings if change.outcome else ()):
                yield Notice(warning, minor=True) if warning.cause in said else warning

    def _problems(self, status: Status) -> Iterator[str]:
        results = {change.action.plugin: change.result for change in self._changes if change.problem}
        failures: dict[tuple[str, str], list[str]] = defaultdict(list)
        late: dict[str, list[str]] = defaultdict(list)
        for name, reason in ((skip.name, skip.reason) for skip in status.skipped):
            result, is_wanted = results.get(name, "failed"), name in self._bundles
            if name in self._empty:
                yield self._notice(f"agent plugin {name} in {self._name}: {reason}", reason, name)
            elif reason == self._unloaded.get(name):
                text = f"agent plugin {name} is not loaded in {self._name}: {reason}"
                yield self._notice(text, f"not loaded: {reason}", name)
            elif result == "failed":
                failures["install" if is_wanted else "removal", reason].append(name)
            elif result == "deferred":
                late["plugin" if is_wanted else "removal"].append(name)
            else:
                yield reason
        for (work, error), names in failures.items():
            cause = f"{work} failed ({error}); will retry next start"
            if len(names) > 3:
                yield self._notice(f"agent plugins {some_of(names)}: {cause}", cause, *names)
            else:
                yield from (self._notice(f"agent plugin {name}: {cause}", cause, name) for name in names)
        for what, names in late.items():
            text = f"agent plugins: {OUT_OF_TIME}; {len(names)} {what}(s) deferred to next start"
            yield self._notice(text, f"{OUT_OF_TIME}; deferred to next start", *names)

    def _advice(self) -> Iterator[str]:
        troubled = {change.action.plugin for change in self._changes if change.problem}
        for name, facts in self._history.observed.plugins.items():
            if name not in troubled and (edited := self._kept_edits(facts)):
                text = (
                    f"agent plugin {name}: kept your edit of {some_of(edited)}; `plugkeep repair` undoes it"
                )
                cause = (
                    "kept your edits; `plugkeep drift --diff` shows them, and `plugkeep repair` undoes them"
                )
                yield self._notice(text, cause, name)
        for action in (
            change.action for change in self._changes if change.action.restart and not change.problem
        ):
            purpose = "stop it" if action.kind == "remove" else "use the new version"
            text = (
                f"agent plugin {action.plugin}: a server of it is running; restart {self._name} to {purpose}"
            )
            yield self._notice(text, f"a server is running; restart the harness to {purpose}", action.plugin)

    def _notice(self, text: str, cause: str, *plugins: str) -> Notice:
        return Notice(text, cause, plugins=plugins, harnesses=[self._name])


def _is_expected_to_load(bundle: Bundle) -> bool:
    """A template may list a bundle that has no skill or server at all, as Scion allows."""
    return bool(bundle.skills or bundle.servers or bundle.skipped or not bundle.origin.template)


def _nothing_to_install(bundle: Bundle, installation: Installation) -> str:
    reasons = list(dict.fromkeys(each.reason for each in (*bundle.skipped, *installation.skipped)))
    return f"{NOTHING_TO_INSTALL}: {some_of(reasons, 3) or nothing_in(bundle)}"
