"""`sync`: making a manifest and its lock an agent's next revision. A failure or a refusal changes nothing."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING

from controller.agents.inheritance import enter_home, starts_afresh
from controller.agents.projects import tracked_edits
from controller.agents.revisions import require_not_switched_off, revising
from controller.agents.scopes import usual_harnesses
from controller.agents.selection import Selection
from controller.hints import DEFAULT_AGENT
from controller.manifest.authority import sync_command
from controller.manifest.comparing import Comparison, added_in, pin_for
from controller.manifest.files.entries import PluginEntry
from controller.manifest.files.pair import ManifestFiles
from controller.manifest.placement import agent_for, settings_for
from controller.manifest.stored import stored
from controller.manifest.write_back import WriteBack, last_synced
from controller.sources.headers import remote_servers
from controller.sources.origins import is_same_place
from controller.sources.outcome import IntakeResult
from reconcilers.fs.host import Host
from store.errors import PlugkeepError
from store.model.bundle import Bundle
from store.model.events import ManifestSynced, Provisioned
from store.model.settings import Settings
from store.store import Store
from store.text import printable, some_of

if TYPE_CHECKING:  # slow to import, and a sync that changes nothing needs none
    from controller.agents.consent import Review
    from controller.sources.changes import BundleChange
    from controller.sources.reading import Reader

_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Asking:
    """How the user is asked. Each raises `PlugkeepError` on a refusal."""

    review: "Review"
    confirm: Callable[[str], None]  # a loss
    tell: Callable[[Sequence[str]], None]


class Sync(ExitStack):
    """Serves one command: enter it, `resolve`, and `commit`."""

    def __init__(self, store: Store, manifest: ManifestFiles, host: Host, *, frozen: bool = False) -> None:
        super().__init__()
        require_not_switched_off(store)
        self.store = store
        self.manifest = manifest
        self.host = host
        self.agent = agent_for(store, manifest, host)
        self.outcome = IntakeResult()
        self.left_harnesses = False
        Selection([self.agent]).for_change(store, new_allowed=True)
        self._frozen = frozen
        self._state = state = store.agent(self.agent)
        self._old = state.settings if state.managed else None
        afresh = starts_afresh(state, self.settings(has_others=False)) if state.forgotten else False
        self._revision = (None if afresh else state.revision) or Provisioned(revision=0)
        self.current = {bundle.name: self._after_move(bundle) for bundle in self._revision.added}
        self._adopted = self._revision.adopted
        self._ours = set(
            last_synced(store, self.agent)[1].plugins if self._old and self._old.manifest else ()
        )
        if self._old and self._old.manifest == manifest.path and not frozen:
            self._ours = WriteBack.caught_up(store, self.agent, manifest, self._old).plugins
        self.bundles: dict[str, Bundle] = {}
        self.errors: dict[str, PlugkeepError] = {}
        self.stage = self.enter_context(store.files.staging(readable=True))
        self._reading = self.enter_context(ExitStack())

    @cached_property
    def reader(self) -> "Reader":
        from controller.sources.reading import Reader

        return self._reading.enter_context(Reader(self.host, self.manifest.checkout))

    @property
    def _taken(self) -> dict[str, PluginEntry]:
        """An adopted plugin outranks its entry, which would load a second time beside the original."""
        return {name: entry for name, entry in self.manifest.entries.items() if name not in self._adopted}

    def settings(self, *, has_others: bool | None = None) -> Settings:
        if has_others is None:
            has_others = bool(self._others() or self._revision.bundles)
        return settings_for(self.store, self.agent, self.manifest, self.host, has_others=has_others)

    def resolve(self, names: Collection[str], *, check_folders: bool) -> None:
        """Fill `bundles` or `errors`. Without `check_folders`, the store's copy stands in for an edited folder."""
        pins = {name: pin for name in names if (pin := self.manifest.pin(name))}
        pinned = [name for name, pin in pins.items() if pin.commit or not check_folders]
        found: dict[str, Bundle | PlugkeepError] = {}
        found |= stored(self.store, self.manifest, pinned, self.current, self.stage)
        if unread := [name for name in names if name not in found]:
            from controller.manifest.resolving import Resolver

            found |= Resolver(self.manifest, self.reader, self.stage, self.host).resolve(unread)
        for name, each in found.items():
            self.errors.pop(name, None)
            try:
                if isinstance(each, PlugkeepError):
                    raise each
                self.bundles[name] = self._with_options(each)
            except PlugkeepError as error:
                self.errors[name] = error

    def commit(self, asking: Asking, *, hooks: bool | None = None) -> None:
        self._require_resolved()
        settings = self.settings()
        if settings.project:
            asking.tell(tracked_edits(settings, self.host))
        self._review(asking.review, hooks)
        for loss in self._losses(settings):
            asking.confirm(loss)
        manifest = self.manifest
        manifest.pins = {
            name: pin_for(entry, self.bundles[name], manifest.checkout)
            for name, entry in manifest.entries.items()
        }
        self._reading.close()  # first, or its scratch files would be synced to disk too
        self.store.files.keep(self.stage)
        self._log(settings)
        self.outcome.warnings += self._warnings(hooks)

    def change_of(self, bundle: Bundle, hooks: bool | None) -> "BundleChange | None":
        """None if the agent has it as it is."""
        old = self.current.get(bundle.name)
        if old and _same(old, bundle) and (hooks is None or hooks == old.hooks_allowed or not old.hooks):
            return None
        from controller.sources.changes import BundleChange
        from controller.sources.given import Given

        given = Given(hooks=hooks if self.manifest.entries[bundle.name].hooks else False)
        if given.hooks is not None:
            bundle = bundle.replace(agreed_hooks=bundle.hooks_fingerprint if given.hooks else "")
        return BundleChange.between(old, bundle, given, self.store.files, self.stage, trust="none")

    def agreed(self, change: "BundleChange") -> None:
        self.bundles[change.new.name] = change.new
        self.outcome.changes.append(change)

    def _after_move(self, bundle: Bundle) -> Bundle:
        """A plugin's folder that has moved with its project is still the one that the user agreed to."""
        earlier = self._old and self._old.project and os.path.dirname(self._old.manifest or "")
        origin, folder = bundle.origin, self.manifest.checkout.folder
        if (
            origin.url
            or not earlier
            or earlier == folder
            or not PurePath(origin.path).is_relative_to(earlier)
        ):
            return bundle
        path = str(folder / PurePath(origin.path).relative_to(earlier))
        return bundle.replace(origin=origin.replace(path=path))

    def _with_options(self, bundle: Bundle) -> Bundle:
        """No agreement to hooks comes with a bundle from the store: only this agent's own counts."""
        name, old = bundle.name, self.current.get(bundle.name)
        entry, known = self.manifest.entries[name], list(remote_servers(bundle))
        if unknown := [server for server in entry.headers if server not in known]:
            there = f"it has {some_of(known)}" if known else "a stdio server takes pass_env"
            raise self.manifest.problem(name, f'it has no remote server "{unknown[0]}"; {there}', "headers")
        agreed = old.agreed_hooks if old and entry.hooks and is_same_place(old.origin, bundle.origin) else ""
        return bundle.replace(
            include=entry.include, headers=entry.headers, agreed_hooks=agreed, replaces=None
        )

    def _require_resolved(self) -> None:
        if errors := [str(self.errors[name]) for name in self.manifest.entries if name in self.errors]:
            more = [f"and {len(errors) - _ERRORS_SHOWN} more"] if len(errors) > _ERRORS_SHOWN else []
            raise PlugkeepError("\n".join([*errors[:_ERRORS_SHOWN], *more, "Nothing was changed."]))

    def _review(self, review: "Review", hooks: bool | None) -> None:
        found = (self.change_of(self.bundles[name], hooks) for name in self._taken)
        if changes := [change for change in found if change]:
            from controller.agents.consent import reviewed, warnings_of

            for change in reviewed(changes, review):
                self.agreed(change)
                self.outcome.warnings += warnings_of(change, self.agent, self._revision, self.host)

    def _others(self) -> list[str]:
        """The agent's added plugins that are not the manifest's."""
        listed = {*self._ours, *self._taken}
        return [name for name in self.current if name not in listed]

    def _losses(self, settings: Settings) -> Iterator[str]:
        """A plugin that was deleted from the manifest simply goes. These may not be meant."""
        dropped = [name for name in self.current if name in self._ours and name not in self.manifest.entries]
        earlier = self._old.manifest if self._old else None
        if dropped and not self.manifest.lists_plugins:
            yield f"{printable(self.manifest.path)} lists no plugin, so this removes {some_of(dropped)}"
        elif dropped and earlier and earlier != self.manifest.path and not self.manifest.checkout.confined:
            yield f"{self.agent} was synced from {earlier}, so this removes {some_of(dropped)}"
        comparison, added = Comparison(self.manifest, self._old or settings), added_in(self._revision)
        if replaced := [
            name
            for name, entry in self._taken.items()
            if name in self._revision.wanted and name not in self._ours
            if name not in added or comparison.differences(entry, added[name]) - {"hooks"}
        ]:
            yield f"{self.agent} has {some_of(replaced)} from elsewhere or with other options, which this replaces"
        if (
            self._old
            and (others := set(self._to_prune(settings)) - set(self._old.harnesses))
            and not settings.project
        ):
            yield f"this also uninstalls what {self.agent} still has in {', '.join(sorted(others))}"

    def _to_prune(self, settings: Settings) -> list[str]:
        """Harnesses that are to lose their plugins. The home's agent may have left some behind on purpose."""
        used = (name for name, history in self._state.harnesses.items() if history.recorded)
        former = [name for name in used if name not in settings.harnesses]
        is_leaving = self._old and not set(former).isdisjoint(self._old.harnesses)
        return former if settings.project or is_leaving else []

    def _log(self, settings: Settings) -> None:
        manifest, others = self.manifest, set(self._others())
        hidden = {each.name: each.origin for each in self._revision.bundles}
        ours = {name: self.bundles[name].replace(replaces=hidden.get(name)) for name in self._taken}
        # In their old order, so that nothing changes without cause.
        added = {name: each for name, each in self.current.items() if name in ours or name in others} | ours
        default = tuple(sorted(manifest.harnesses))
        default = () if default == usual_harnesses(settings) else default
        scopes = {name: scope for name, scope in self._revision.scopes.items() if name not in self._ours} | {
            name: entry.scope.replace(harnesses=entry.harnesses or default or None)
            for name, entry in self._taken.items()
        }
        if not self._revision.templates:
            settings = settings.replace(paused=False)
        self.left_harnesses = bool(self._to_prune(settings))
        with revising(self.store) as changes:
            journal = changes.journal(self.agent)
            if journal.state.revision != self._state.revision:
                raise PlugkeepError(f"another run has changed {self.agent} meanwhile; run the command again")
            changes.switch_on()
            changes.configure(self.agent, settings)
            revised = changes.revise(self.agent, "manifest", added=tuple(added.values()), scopes=scopes)
            enter_home(journal, self.host, replace=False)
            synced = ManifestSynced(revision=revised.after.revision, plugins=tuple(sorted(ours)))
            if synced != last_synced(self.store, self.agent)[1]:
                journal.record(synced)
            if not self._frozen:
                self.outcome.written = [document.path for document in manifest.changes()]
                if not self.store.dry_run:
                    manifest.save()

    def _warnings(self, hooks: bool | None) -> Iterator[str]:
        manifest, shown = self.manifest, os.path.basename(self.manifest.path)
        with_hooks = [name for name in self._taken if self.bundles[name].hooks]
        off = [name for name in with_hooks if not self.bundles[name].hooks_allowed]
        if (asked := [name for name in off if manifest.entries[name].hooks]) and hooks is None:
            allowing = sync_command(manifest.checkout, "--hooks")
            yield f"the hooks of {some_of(asked)} are off until you agree to them; `{allowing}` does that"
        if hooks and (unasked := [name for name in off if name not in asked]):
            yield f"the hooks of {some_of(unasked)} stay off; set hooks = true for each in {shown}"
        is_first = not (self._old and self._old.manifest == manifest.path)
        if is_first and (others := [name for name in self._others() if name not in manifest.entries]):
            yield (
                f"{self.agent} keeps {some_of(others)}, which {shown} does not list; "
                "`plugkeep remove NAME` uninstalls one"
            )
        if unlike := [
            name
            for name, entry in manifest.entries.items()
            if name in self._adopted
            if self.current[name].digest != self.bundles[name].digest or not entry.enabled
        ]:
            yield (
                f"{self.agent} keeps {some_of(unlike)} as adopted here, and not as {shown} has it; "
                "to take that, run `plugkeep remove NAME` and sync again"
            )
        home = self.store.settings(DEFAULT_AGENT) if is_first and manifest.checkout.confined else None
        if home and home.manifest == manifest.path:
            yield (
                f"this is your home's manifest too, and this sync is for its folder only; for the home, run "
                f"`{sync_command(manifest.checkout._replace(confined=False))}`"
            )
        for name, entry in manifest.entries.items():
            if re.match(r"https?://[^/]*@", entry.source):
                yield str(manifest.problem(name, "its URL has a credential; use a git credential helper"))


def _same(old: Bundle, new: Bundle) -> bool:
    keys = ("origin", "digest", "clean", "pass_env", "headers", "agreed_hooks")
    return all(getattr(old, key) == getattr(new, key) for key in keys)
