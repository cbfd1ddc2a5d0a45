"""`--project`: a change to a manifest and its lock, synced in the same step.

It works on the files, not on the agent, so it needs no earlier sync, and can remove a plugin whose source is gone.
"""

from collections.abc import Sequence
from dataclasses import replace

from controller.agents import scopes
from controller.agents.consent import hooks_warning
from controller.agents.enabling import require_added
from controller.agents.selection import no_such_plugin
from controller.manifest.comparing import CONTENT, Added, Comparison
from controller.manifest.files.entries import PluginEntry
from controller.manifest.files.pair import ManifestFiles
from controller.manifest.syncing import Sync
from controller.sources.changes import BundleChange, Trust
from controller.sources.checkout import MANIFEST
from controller.sources.choosing import Choice, Pick, choose
from controller.sources.given import Given
from controller.sources.intake import Intake
from reconcilers.fs.host import Host
from store.errors import PlugkeepError, UsageError
from store.model.bundle import Bundle, Scope
from store.model.settings import Settings
from store.store import Store

_OPTIONS = {*CONTENT, "pass_env", "headers"}


class ProjectEdit(Sync):
    """Call one of the changes, and then `commit`."""

    def __init__(self, store: Store, manifest: ManifestFiles, host: Host, harnesses: Sequence[str]) -> None:
        super().__init__(store, manifest, host)
        self._harnesses = tuple(sorted(harnesses))
        self._named: dict[str, tuple[Given, Trust]] = {}  # the plugins that the user has just had read

    def add(self, choice: Choice, given: Given, pick: Pick) -> None:
        chosen = choose(self.reader, choice, pick)
        self._resolve_all()
        for bundle in self._intake().read(chosen, given, all_or_none=not choice.everything):
            old = self.manifest.entries.get(bundle.name)
            self._take(bundle, given, "own")
            if not (old and self._harnesses):
                self._set_scope(bundle.name, Scope(harnesses=self._harnesses or None))
            else:
                self._set_scope(
                    bundle.name, scopes.widened(old.scope, self._harnesses, self._settings_of(old))
                )

    def update(self, name: str | None, ref: str | None, hooks: bool | None) -> None:
        if ref is not None and name is None:
            raise UsageError("--ref needs the name of the plugin to move")
        entries = self.manifest.entries
        names = [name] if name else [each for each in entries if self._is_meant(entries[each])]
        if name:
            self._entry(name)
        self._resolve_all()
        for each in names:
            old = self.bundles.get(each)
            # Without a name, --hooks renews an agreement and makes no new one.
            given = Given(hooks=hooks if name or (old and old.agreed_hooks) else None)
            try:
                if not old:
                    old = self._unlocked(each, ref)
                self._take(self._intake().read_again(old, ref, given), given, "shared")
            except PlugkeepError as error:
                if len(names) == 1 or not old:
                    raise
                self.outcome.failures[each] = str(error)

    def remove(self, name: str) -> None:
        entry = self._entry(name)
        settings = self._settings_of(entry) if self._harnesses else None
        if settings and set(self._harnesses).isdisjoint(settings.harnesses):
            self.outcome.warnings.append(f'plugin "{name}" is not in {", ".join(self._harnesses)}')
        elif settings and (left := scopes.narrowed(entry.scope, self._harnesses, settings)):
            self._set_scope(name, left)
        else:
            self.manifest.drop(name)
        self._resolve_all()

    def set_enabled(self, name: str, *, on: bool) -> None:
        entry = self._entry(name)
        if on:
            require_added(name, entry.scope, self._harnesses)
            self._set_scope(name, scopes.enabled(entry.scope, self._harnesses, self._settings_of(entry)))
        else:
            self._set_scope(name, scopes.disabled(entry.scope, self._harnesses))
        self._resolve_all()

    def change_of(self, bundle: Bundle, hooks: bool | None) -> BundleChange | None:
        if bundle.name not in self._named:
            return super().change_of(bundle, hooks)
        given, trust = self._named[bundle.name]
        return BundleChange.between(
            self.current.get(bundle.name), bundle, given, self.store.files, self.stage, trust
        )

    def agreed(self, change: BundleChange) -> None:
        super().agreed(change)
        name, entries = change.new.name, self.manifest.entries
        if name in self._named and not entries[name].hooks:
            self.outcome.warnings += hooks_warning(change, self.agent)
        if name in self._named and (change.new.hooks_allowed or change.given.hooks is False):
            entries[name] = replace(entries[name], hooks=change.new.hooks_allowed)

    def _resolve_all(self) -> None:
        self.resolve(list(self.manifest.entries), check_folders=False)

    def _unlocked(self, name: str, ref: str | None) -> Bundle:
        """For a plugin that cannot be had as it is locked."""
        self.manifest.pins.pop(name, None)
        if ref:
            self.manifest.entries[name] = replace(self.manifest.entries[name], ref=ref)
        self.resolve([name], check_folders=True)
        if name in self.errors:
            raise self.errors[name]
        return self.bundles[name]

    def _intake(self) -> Intake:
        return Intake(self.reader, self.stage, self.agent, list(self.bundles.values()), self.outcome)

    def _take(self, bundle: Bundle, given: Given, trust: Trust) -> None:
        """It inherits its entry's options, to which the user may not have agreed yet."""
        name, entries = bundle.name, self.manifest.entries
        if name in self.bundles and (pending := super().change_of(self.bundles[name], None)):
            trust = "none" if pending.needs_consent else trust
        self._named[name] = given, trust
        self.bundles[name] = bundle
        self.errors.pop(name, None)
        comparison = Comparison(self.manifest, Settings(home="", harnesses=()))
        entries[name] = comparison.revised(entries.get(name), Added(bundle, Scope()), _OPTIONS)

    def _entry(self, name: str) -> PluginEntry:
        if name not in self.manifest.entries:
            raise no_such_plugin(MANIFEST, name, list(self.manifest.entries))
        return self.manifest.entries[name]

    def _is_meant(self, entry: PluginEntry) -> bool:
        return not self._harnesses or any(map(entry.scope.covers, self._harnesses))

    def _settings_of(self, entry: PluginEntry) -> Settings:
        """With the harnesses that the entry is for."""
        settings = self.settings()
        harnesses = entry.harnesses or self.manifest.harnesses or scopes.usual_harnesses(settings)
        return settings.replace(harnesses=harnesses, by_request=())

    def _set_scope(self, name: str, scope: Scope) -> None:
        entry, harnesses = self.manifest.entries[name], scope.harnesses or ()
        self.manifest.entries[name] = replace(
            entry, harnesses=harnesses, enabled=scope.enabled, disabled_in=scope.disabled_in
        )
