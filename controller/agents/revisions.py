"""The transaction through which every change to an agent's settings and wanted plugins goes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from controller.agents import scopes
from controller.agents.authority import Authority, authority_of
from controller.agents.inheritance import starts_afresh
from controller.agents.settings import require_unshared
from store.errors import PlugkeepError, StoreError
from store.journal import Journal
from store.model.bundle import Bundle
from store.model.events import Configured, ExperimentSet, Provisioned
from store.model.settings import Settings
from store.model.state import AgentState
from store.staged.files import Files
from store.store import Store

Progress = Callable[[str, int, int], None]
Item = TypeVar("Item")

_UNPROVISIONED = Provisioned(revision=0)


@dataclass(eq=False)
class Revised:
    """The result for one agent. `after` is `before` if nothing changed."""

    agent: str
    before: Provisioned
    after: Provisioned
    warnings: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)  # why required entries of its templates give no plugin
    written: list[str] = field(default_factory=list)  # the user's files that it goes to, also in a dry run

    @property
    def changed(self) -> bool:
        return self.after is not self.before

    def plugins(self) -> dict[str, str]:
        """For each plugin before or after: added, changed, dropped or unchanged."""
        before, after = self.before.wanted, self.after.wanted
        verdicts = dict.fromkeys(before, "dropped")
        for name, bundle in after.items():
            old = before.get(name)
            same = old and (old.digest, old.clean, old.pass_env) == (
                bundle.digest,
                bundle.clean,
                bundle.pass_env,
            )
            verdicts[name] = "unchanged" if same else "changed" if old else "added"
        return verdicts


class Revising:
    """Changes to any number of agents, logged together or not at all. Get one from `revising`."""

    def __init__(self, store: Store, locks: ExitStack) -> None:
        self._store = store
        self._locks = locks
        self._unpublished: dict[Authority, set[str]] = {}
        self._journals: dict[str, Journal] = {}
        self._configured = False
        self._unsettled: dict[str, Settings] = {}  # earlier settings, for which the scopes were made

    def journal(self, agent: str, earlier: AgentState | None = None) -> Journal:
        """With an `earlier` state of the agent, other writers need not wait while it is folded again."""
        if agent not in self._journals:
            self._journals[agent] = journal = Journal(self._store, agent, earlier)
            if authority := _local_authority(journal.state):
                journal.state = authority.refresh(self._store, journal.state, self._locks)
        return self._journals[agent]

    def current(self, agent: str) -> Provisioned:
        return self.journal(agent).state.revision or _UNPROVISIONED

    def configure(self, agent: str, settings: Settings) -> None:
        journal = self.journal(agent)
        afresh = starts_afresh(journal.state, settings)
        old = journal.state.settings
        if (
            old
            and journal.state.bundles
            and (old.harnesses, old.by_request) != (settings.harnesses, settings.by_request)
        ):
            self._unsettled.setdefault(agent, old)
        if not journal.state.managed or settings != journal.state.settings:
            journal.record(Configured(settings=settings))
            self._configured = True
        if afresh and journal.state.revision:
            # A separate revision, so that rolling back the next one does not bring the old plugins back.
            self.revise(agent, "provision", templates=(), bundles=(), added=(), skipped=(), warnings=())

    def revise(self, agent: str, cause: str, *, restores: int | None = None, **content: Any) -> Revised:
        """Log a revision with these fields of `Provisioned` changed, unless they are the same already."""
        before, state = self.current(agent), self.journal(agent).state
        if authority := _local_authority(state):
            self._unpublished.setdefault(authority, set()).add(agent)
            for key in content.keys() & {"bundles", "added"}:
                content[key] = tuple(authority.as_staged(self._store, state, each) for each in content[key])
        if settings := state.settings:
            earlier = self._unsettled.pop(agent, settings)
            content["scopes"] = scopes.settled(before.replace(**content), earlier, settings)
        if before.revision and all(getattr(before, key) == value for key, value in content.items()):
            return Revised(agent, before, before)
        numbering = {"revision": before.revision + 1, "cause": cause, "restores": restores}
        after = Provisioned.from_dict(vars(before) | content | numbering)
        written = authority.files_to_write(self._store, state, after) if authority else []
        self.journal(agent).record(after)
        return Revised(agent, before, after, written=written)

    def switch_on(self) -> None:
        """For commands that install at once. A flag that the user turned off stays off."""
        require_not_switched_off(self._store)
        if self._store.experiment() is None:
            self._store.append("", [ExperimentSet(on=True)])

    def finish(self) -> None:
        for agent in list(self._unsettled):
            self.revise(agent, "provision")
        for journal in self._journals.values():
            journal.commit()
        if self._configured:
            require_unshared(self._store.managed())

    def publish(self, progress: Progress) -> None:
        """After the commit, so that the log is never behind what was written back."""
        if not self._store.dry_run:
            for authority, agents in self._unpublished.items():
                authority.publish(self._store, counted(sorted(agents), "writing back", progress))


@contextmanager
def revising(store: Store, progress: Progress = lambda *_: None) -> Iterator[Revising]:
    """It blocks other writers, so read and stage bundles before entering."""
    with ExitStack() as locks:
        with store.log.transaction():
            changes = Revising(store, locks)
            yield changes
            changes.finish()
        changes.publish(progress)


def counted(items: Sequence[Item], label: str, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items):
        progress(label, done, len(items))
        yield item


def is_intact(bundle: Bundle, files: Files) -> bool:
    """Whether the store still has all that a revision with this bundle needs."""
    try:
        nodes = [node for address in {bundle.digest, bundle.clean} for node in files.tree(address).values()]
    except StoreError:
        return False
    return all(map(files.blobs.intact, {node.sha256 for node in nodes if node.sha256}))


def _local_authority(state: AgentState) -> Authority | None:
    """None unless the agent is managed on this machine."""
    if state.managed and state.settings and not state.settings.imported:
        return authority_of(state.settings)
    return None


def require_not_switched_off(store: Store) -> None:
    if store.experiment() is False:
        raise PlugkeepError(
            "the experiment was turned off, so nothing would be installed; run `plugkeep experiment on`"
        )
