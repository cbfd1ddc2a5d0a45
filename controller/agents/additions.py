"""An agent's added plugins: adding, updating and removing one. A failure changes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from controller.agents import scopes
from controller.agents.authority import authority_of
from controller.agents.consent import Review, bundle_named, hooks_warning, reviewed, template_of, warnings_of
from controller.agents.environment import moved_folders, own_home
from controller.agents.inheritance import enter_home, starts_afresh, take_over
from controller.agents.revisions import Revising, require_not_switched_off, revising
from controller.agents.selection import Selection, no_such_plugin
from controller.agents.settings import Options, configure, require_managed, with_usual_harnesses
from controller.hints import command_for
from controller.sources.changes import BundleChange, Trust
from controller.sources.choosing import Choice, Pick, choose
from controller.sources.given import Given
from controller.sources.intake import Intake
from controller.sources.outcome import IntakeResult
from controller.sources.reading import Reader
from reconcilers.fs.host import Host
from reconcilers.harnesses import NAMES
from store.errors import PlugkeepError, UsageError
from store.model.bundle import Bundle, Scope
from store.model.events import Provisioned
from store.model.settings import Settings
from store.staged.stage import Stage
from store.store import Store

if TYPE_CHECKING:
    from controller.adoption.adopter import Adoptable, Adopter


@dataclass
class _NextRevision:
    changes: Revising
    settings: Settings
    before: Provisioned
    added: dict[str, Bundle]
    scopes: dict[str, Scope]


class Additions:
    """Serves one command. Only `add` may create the agent or add a harness to it, and none removes one."""

    def __init__(self, store: Store, agent: str, options: Options, host: Host, *, new_allowed: bool) -> None:
        Selection([agent]).for_change(store, new_allowed=new_allowed)
        self.store = store
        self.agent = agent
        self.outcome = IntakeResult()
        self._host = host
        self._options = options._replace(defaults=True, for_plugin=True)
        self._harnesses = options.named_harnesses()
        state = store.agent(agent)
        self._old = state.settings if state.managed else None
        if self._old and not new_allowed:
            require_managed(agent, self._old, self._harnesses)
        # Now, so that a bad option fails before a fetch.
        settings = configure(agent, self._old, self._options, host)
        self._uses_experiment = not authority_of(self._old).owner  # an owner has its own flag
        self._checkout = authority_of(self._old).checkout(self._old)
        inherited = None if starts_afresh(state, settings) else state.revision
        self._revision = inherited or Provisioned(revision=0)

    def add(self, choice: Choice, given: Given, pick: Pick, review: Review, *, replace: bool = False) -> None:
        """Add all that are chosen in one revision, or none of them. `--all` goes on without those that fail."""
        self._require_flag()
        self._options = with_usual_harnesses(self.store, self.agent, self._options, self._host)
        with self.store.files.staging(readable=True) as stage, Reader(self._host, self._checkout) as reader:
            chosen = choose(reader, choice, pick)
            bundles = self._intake(reader, stage).read(chosen, given, all_or_none=not choice.everything)
            reader.close()  # now, or its scratch files would be synced to disk too
            self._consider(bundles, given, stage, review)
            self.store.files.keep(stage)
            with self._editing("add", replace=replace) as draft:
                if self._uses_experiment:
                    draft.changes.switch_on()
                for change in self.outcome.changes:
                    self._place(change, draft)

    @property
    def harnesses(self) -> tuple[str, ...]:
        """Where a plugin that is added now would go."""
        options = with_usual_harnesses(self.store, self.agent, self._options, self._host)
        return self._harnesses or configure(self.agent, self._old, options, self._host).harnesses

    def adopting(self, harness: str) -> AbstractContextManager["Adopter"]:
        """Looks at every harness in the home, since one that the agent lacks may load another's folders."""
        from controller.adoption.adopter import adopting  # few commands need it

        settings = configure(self.agent, self._old, self._options, self._host)
        moved = moved_folders(self._host, NAMES) if settings.home == own_home(self._host) else {}
        everywhere = settings.replace(harnesses=NAMES, moved=settings.moved | moved)
        return adopting(harness, self.store, everywhere, self._revision, self._host)

    def adopt(
        self,
        adopter: "Adopter",
        offers: Sequence["Adoptable"],
        given: Given,
        review: Review,
        *,
        all_or_none: bool,
    ) -> dict[str, list[str]]:
        """As `add`, but each goes only where it does not load yet. Gives, by name, where it does."""
        self._require_flag()
        reaches = {each.name: adopter.reach(each, self.harnesses) for each in offers}
        self._options = with_usual_harnesses(self.store, self.agent, self._options, self._host)
        with self.store.files.staging(readable=True) as stage, Reader(self._host) as reader:
            bundles, intake = [], self._intake(reader, stage)
            for offer in offers:
                try:
                    self.outcome.warnings += reaches[offer.name].notices(offer.name)
                    if reaches[offer.name].harnesses:
                        bundles.append(adopter.read(offer, intake, given))
                except PlugkeepError as error:
                    if all_or_none:
                        raise
                    self.outcome.failures[offer.name] = str(error)
            if bundles:
                self._consider(bundles, given, stage, review)
                self.store.files.keep(stage)
                with self._editing("adopt") as draft:
                    if self._uses_experiment:
                        draft.changes.switch_on()
                    for bundle in (change.new for change in self.outcome.changes):
                        draft.scopes[bundle.name] = reaches[bundle.name].scope(draft.scopes.get(bundle.name))
                        draft.added[bundle.name] = bundle
        return {name: reach.having for name, reach in reaches.items()}

    def update(self, name: str | None, ref: str | None, hooks: bool | None, review: Review) -> None:
        """Update one plugin, or all. An unreadable source does not stop the others from being updated."""
        self._require_flag()
        if ref is not None and name is None:
            raise UsageError("--ref needs the name of the plugin to move")
        instead = f"`plugkeep provision {self.agent}` reads templates again"
        chosen = (
            list(filter(self._is_meant, self._revision.added))
            if name is None
            else [self._added(name, instead)]
        )
        if not chosen:
            where = f" in {', '.join(self._harnesses)}" if self._harnesses else ""
            advice = f"; {instead}" if self._revision.templates else ""
            self.outcome.warnings.append(f"{self.agent} has no added plugins{where}{advice}")
        with self.store.files.staging(readable=True) as stage, Reader(self._host, self._checkout) as reader:
            for old in chosen:
                # Without a name, --hooks renews an agreement and makes no new one.
                given = Given(hooks=hooks if name or old.agreed_hooks else None)
                try:
                    self._consider([self._read_again(old, ref, given, reader, stage)], given, stage, review)
                except PlugkeepError as error:
                    if len(chosen) == 1:
                        raise
                    self.outcome.failures[old.name] = str(error)
            self.store.files.keep(stage)
            with self._editing("update") as draft:
                for change in self.outcome.changes:
                    if draft.added.get(change.new.name) == change.old:  # unless another run changed it
                        draft.added[change.new.name] = change.new
                        self._warn_of_other_harnesses(change, draft)

    def remove(self, name: str) -> None:
        if name not in self._revision.wanted:
            self._remove_unlogged(name)
            return
        disabling = command_for(
            self.agent, "disable", name, *(f"--harness={each}" for each in self._harnesses)
        )
        bundle = self._added(
            name,
            f"`{disabling}` turns it off; "
            f"or delete its entry there, and run `plugkeep provision {self.agent}`",
        )
        if not self._is_meant(bundle):
            self.outcome.warnings.append(f'plugin "{name}" is not in {", ".join(self._harnesses)}')
        with self._editing("remove") as draft:
            scope = draft.scopes.get(name, Scope())
            if self._harnesses and (left := scopes.narrowed(scope, self._harnesses, draft.settings)):
                draft.scopes[name] = left
                return
            draft.added.pop(name, None)
            draft.scopes.pop(name, None)
        if shadowed := bundle_named(self._revision.bundles, name):
            self.outcome.warnings.append(f'plugin "{name}": the one from {template_of(shadowed)} is back')

    def _require_flag(self) -> None:
        if self._uses_experiment:
            require_not_switched_off(self.store)

    def _is_meant(self, bundle: Bundle) -> bool:
        scope = self._revision.scopes.get(bundle.name, Scope())
        return not self._harnesses or any(map(scope.covers, self._harnesses))

    def _intake(self, reader: Reader, stage: Stage) -> Intake:
        return Intake(reader, stage, self.agent, self._revision.added, self.outcome)

    def _read_again(self, old: Bundle, ref: str | None, given: Given, reader: Reader, stage: Stage) -> Bundle:
        intake = self._intake(reader, stage)
        if ref is not None or not old.origin.adopted_from:
            return intake.read_again(old, ref, given)
        with self.adopting(old.origin.adopted_from) as adopter:
            return adopter.read(adopter.find(old), intake, given)

    def _consider(self, bundles: Sequence[Bundle], given: Given, stage: Stage, review: Review) -> None:
        changes = []
        trust: Trust = "shared" if self._checkout else "own"
        for bundle in bundles:
            old, shadowed = (
                bundle_named(each, bundle.name) for each in (self._revision.added, self._revision.bundles)
            )
            new = bundle.replace(replaces=shadowed and shadowed.origin)
            changes.append(BundleChange.between(old, new, given, self.store.files, stage, trust))
        for change in reviewed(changes, review):
            self.outcome.changes.append(change)
            self.outcome.warnings += hooks_warning(change, self.agent)
            self.outcome.warnings += warnings_of(change, self.agent, self._revision, self._host)

    def _place(self, change: BundleChange, draft: _NextRevision) -> None:
        name = change.new.name
        self._warn_of_other_harnesses(change, draft)
        scope = draft.scopes.get(name, Scope()) if name in draft.before.wanted else None
        draft.scopes[name] = scopes.widened(scope, self._harnesses, draft.settings)
        draft.added[name] = change.new

    def _warn_of_other_harnesses(self, change: BundleChange, draft: _NextRevision) -> None:
        name, had = change.new.name, draft.before.wanted.get(change.new.name)
        if not (self._harnesses and self._old and had and had.digest != change.new.digest):
            return
        scope = draft.scopes.get(name, Scope())
        if others := [
            each for each in self._old.harnesses if scope.is_on(each) and each not in self._harnesses
        ]:
            self.outcome.warnings.append(
                f'plugin "{name}" changes in {", ".join(others)} too: an agent has one version of a plugin'
            )

    def _remove_unlogged(self, name: str) -> None:
        """Adopt a plugin that a lost store or a forgotten agent left in the home, so that the start removes it."""
        with self._editing("remove") as draft:
            if not take_over(draft.changes.journal(self.agent), self._host, [name], self._harnesses):
                raise no_such_plugin(self.agent, name, list(draft.added), "added plugin")

    def _added(self, name: str, instead: str) -> Bundle:
        """`instead` is the advice to give if the plugin comes from a template."""
        if bundle := bundle_named(self._revision.added, name):
            return bundle
        if bundle := bundle_named(self._revision.bundles, name):
            raise PlugkeepError(
                f'plugin "{name}" was not added, but comes from {template_of(bundle)}; {instead}'
            )
        raise no_such_plugin(self.agent, name, [each.name for each in self._revision.added], "added plugin")

    @contextmanager
    def _editing(self, cause: str, *, replace: bool = False) -> Iterator[_NextRevision]:
        with revising(self.store) as changes:
            journal = changes.journal(self.agent)
            old = journal.state.settings if journal.state.managed else None
            settings = configure(self.agent, old, self._options, self._host)
            # With no template to provision, nothing else would end a rollback's pause.
            if cause != "remove" and (self._options.sync or not journal.state.templates):
                settings = settings.replace(paused=False)
            changes.configure(self.agent, settings)
            before = changes.current(self.agent)
            draft = _NextRevision(
                changes, settings, before, {each.name: each for each in before.added}, dict(before.scopes)
            )
            yield draft
            revised = changes.revise(
                self.agent, cause, added=tuple(draft.added.values()), scopes=draft.scopes
            )
            self.outcome.written = revised.written
            if cause != "remove":
                enter_home(journal, self._host, replace=replace)
