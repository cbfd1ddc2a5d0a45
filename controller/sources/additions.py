"""An agent's added plugins: adding, updating and removing one. A failure changes nothing."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from controller.agents import Selection
from controller.configuring import Options, configure
from controller.differences import changed_files
from controller.inheriting import require_none_dropped, starts_afresh
from controller.revisions import Revising, require_not_switched_off, revising
from controller.sources.changes import Change, place
from controller.sources.reading import Reader, Source
from controller.sources.variables import variable_warnings
from reconcilers.host import Host
from store.bundle import Bundle
from store.errors import PlugkeepError, UsageError
from store.events import Provisioned
from store.stage import Stage
from store.store import Store
from store.text import printable, some_of

# Shows a change before it is made, and raises `PlugkeepError` to turn it down.
Review = Callable[[Change], None]


@dataclass
class Outcome:
    changes: list[Change] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # plugins that stay as they were, and why
    warnings: list[str] = field(default_factory=list)


class Additions:
    """For one command. Only `add` may make the agent, which then gets the user's home and harnesses."""

    def __init__(self, store: Store, agent: str, options: Options, host: Host, *, new_allowed: bool) -> None:
        Selection([agent]).for_change(store, new_allowed=new_allowed)
        self.store = store
        self.agent = agent
        self.outcome = Outcome()
        self._host = host
        self._options = dataclasses.replace(options, defaults=True)
        state = store.agent(agent)
        self._old = state.settings if state.managed else None
        # Now, so that a bad option fails before a fetch.
        settings = configure(agent, self._old, self._options, host)
        self._home = settings.home
        self._is_scions = bool(self._old and self._old.scion)  # whose flag is the Hub's, and not ours to set
        inherited = None if starts_afresh(state, settings) else state.revision
        self._revision = inherited or Provisioned(revision=0)

    def add(
        self, source: Source, pass_env: tuple[str, ...] | None, review: Review, *, replace: bool = False
    ) -> None:
        """With `pass_env` None, a plugin that comes from the same place as before keeps its variables."""
        self._require_flag()
        with self.store.files.staging() as stage, Reader(stage, self._host) as reader:
            bundle = reader.read(source)
            if pass_env is None:
                pass_env = self._inherited_variables(bundle)
            self._consider(bundle, pass_env, stage, review)
            self.store.files.keep(stage)
            with self._editing("add", replace=replace) as (changes, added):
                if not self._is_scions:
                    changes.switch_on()
                added[bundle.name] = self.outcome.changes[0].new

    def update(self, name: str | None, ref: str | None, review: Review) -> None:
        """One plugin, or all. Of all, one whose source cannot be read does not hold the others back."""
        self._require_flag()
        if ref is not None and name is None:
            raise UsageError("--ref needs the name of the plugin to move")
        instead = f"`plugkeep provision {self.agent}` reads templates again"
        chosen = self._revision.added if name is None else [self._added(name, instead)]
        if not chosen:
            self.outcome.warnings.append(f"{self.agent} has no added plugins; {instead}")
        with self.store.files.staging() as stage, Reader(stage, self._host) as reader:
            for old in chosen:
                try:
                    self._consider(_read_again(reader, old, ref), old.pass_env, stage, review)
                except PlugkeepError as error:
                    if len(chosen) == 1:
                        raise
                    self.outcome.failures[old.name] = str(error)
            self.store.files.keep(stage)
            with self._editing("update") as (_, added):
                for change in self.outcome.changes:
                    if added.get(change.new.name) == change.old:  # or another run got there meanwhile
                        added[change.new.name] = change.new

    def remove(self, name: str) -> None:
        self._added(name, f"delete its entry there, and run `plugkeep provision {self.agent}`")
        with self._editing("remove") as (_, added):
            added.pop(name, None)
        if shadowed := _named(self._revision.bundles, name):
            self.outcome.warnings.append(f'plugin "{name}": the one from {_template(shadowed)} is back')

    def _require_flag(self) -> None:
        if not self._is_scions:
            require_not_switched_off(self.store)

    def _consider(self, bundle: Bundle, pass_env: tuple[str, ...], stage: Stage, review: Review) -> None:
        old = _named(self._revision.added, bundle.name)
        shadowed = _named(self._revision.bundles, bundle.name)
        bundle = bundle.model_copy(update={"pass_env": pass_env, "replaces": shadowed and shadowed.origin})
        files = changed_files(self.store.files.tree(old.digest), stage.tree(bundle.digest)) if old else {}
        change = Change(old, bundle, files)
        review(change)
        self.outcome.changes.append(change)
        self.outcome.warnings += variable_warnings(bundle, self._host.env)
        if shadowed:
            self.outcome.warnings.append(
                f'plugin "{bundle.name}": the added one replaces the one from {_template(shadowed)}; '
                f"`plugkeep remove {bundle.name}` brings that back"
            )

    def _inherited_variables(self, bundle: Bundle) -> tuple[str, ...]:
        old = _named(self._revision.added, bundle.name)
        if not old or not old.pass_env:
            return ()
        if (old.origin.url, old.origin.path) == (bundle.origin.url, bundle.origin.path):
            return old.pass_env
        self.outcome.warnings.append(
            f'plugin "{bundle.name}" no longer gets {", ".join(old.pass_env)}, which you gave to the one from '
            f"{place(old.origin)}; repeat --pass-env if you trust this one too"
        )
        return ()

    def _added(self, name: str, instead: str) -> Bundle:
        """`instead` is the way to do this to a template's plugin."""
        if bundle := _named(self._revision.added, name):
            return bundle
        if bundle := _named(self._revision.bundles, name):
            raise PlugkeepError(
                f'plugin "{name}" was not added, but comes from {_template(bundle)}; {instead}'
            )
        names = [bundle.name for bundle in self._revision.added]
        others = f"; it has {some_of(names)}" if names else ""
        subject = "of that name" if ":" in name else f'"{printable(name)}"'  # a URL may hold a credential
        raise PlugkeepError(f"{self.agent} has no added plugin {subject}{others}")

    @contextmanager
    def _editing(self, cause: str, *, replace: bool = False) -> Iterator[tuple[Revising, dict[str, Bundle]]]:
        """The added plugins as they are now. What the caller makes of them is the next revision."""
        with ExitStack() as locks:
            if self._old and self._old.home != self._home:
                locks.enter_context(self.store.home_lock(self._old.home))
                self.outcome.warnings.append(
                    f"{self.agent} has moved; the plugins in {self._old.home} stay there"
                )
            changes = locks.enter_context(revising(self.store))
            state = changes.journal(self.agent).state
            old = state.settings if state.managed else None
            changes.configure(self.agent, configure(self.agent, old, self._options, self._host))
            added = {bundle.name: bundle for bundle in changes.current(self.agent).added}
            yield changes, added
            changes.revise(self.agent, cause, added=tuple(added.values()))
            if not (replace or (old and old.home == self._home)):
                require_none_dropped(changes.journal(self.agent), self._host)


def _read_again(reader: Reader, old: Bundle, ref: str | None) -> Bundle:
    bundle = reader.read(Source.of(old.origin, ref))
    if bundle.name != old.name:
        raise PlugkeepError(
            f'the plugin at {place(bundle.origin)} is now named "{bundle.name}"; '
            f"`plugkeep add` it, and `plugkeep remove {old.name}`"
        )
    return bundle


def _named(bundles: Sequence[Bundle], name: str) -> Bundle | None:
    return next((bundle for bundle in bundles if bundle.name == name), None)


def _template(bundle: Bundle) -> str:
    return f"the template {bundle.origin.template}" if bundle.origin.template else "its template"
