"""What a start would do now, by the facts in the log. `drift`, `status`, `explain` and live sync all read this."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from reconcilers.harnesses import harness
from reconcilers.plan.desired import LAYOUT_VERSION, Desired
from reconcilers.plan.planner import has_effect, plan
from store.model.decision import Action, Circumstances, Wanted
from store.model.state import AgentState


class _Naming(NamedTuple):
    inputs: object
    wanted: Iterable[Wanted]


class Outlook:
    """For one harness of one agent, with time enough and a CLI that is new enough."""

    def __init__(self, state: AgentState, name: str, enabled: bool, earlier: "Outlook | None" = None) -> None:
        """An `earlier` one of the same harness saves choosing the names again, if their inputs are the same."""
        self.harness = harness(name)
        self.history = state.harness(name)
        self._state = state
        self._naming: _Naming | None = earlier._naming if earlier else None
        self.wanted = {plugin.name: plugin for plugin in self._wanted()} if enabled else {}

    @cached_property
    def start(self) -> dict[str, Action]:
        return self._plan(repair=False)

    @cached_property
    def repair(self) -> dict[str, Action]:
        return self._plan(repair=True) if self.history.observed.plugins else self.start

    @property
    def has_work(self) -> bool:
        """Whether a start would change the home."""
        return any(has_effect(action, self.history) for action in self.start.values())

    def _plan(self, *, repair: bool) -> dict[str, Action]:
        actions = plan(
            self.harness, [*self.wanted.values()], self.history, Circumstances(budget=1, repair=repair)
        )
        return {action.plugin: action for action in actions if action.kind != "tidy"}

    def _wanted(self) -> Iterable[Wanted]:
        history, is_current = self.history, self.history.layout_version == LAYOUT_VERSION
        if history.wanted and is_current and not history.outdated:
            return history.wanted
        state, taken = self._state, history.observed.names
        inputs = state.revision, state.settings, taken, history.cli_version
        if not self._naming or self._naming.inputs != inputs:
            self._naming = _Naming(inputs, Desired.of(state, self.harness, taken).wanted.values())
        wanted = self._naming.wanted
        return wanted if is_current else map(self._until_compared, wanted)

    def _until_compared(self, wanted: Wanted) -> Wanted:
        """Another release's layout hash says nothing against today's. Only a look at the home can tell."""
        installed, facts = (
            self.history.installed.get(wanted.name),
            self.history.observed.plugins.get(wanted.name),
        )
        if not installed or (facts and facts.compared_with):
            return wanted
        return wanted.replace(layout_hash=installed.layout_hash)


def outlooks_of(state: AgentState, enabled: bool, earlier: Sequence[Outlook] = ()) -> list[Outlook]:
    before = {outlook.harness.name: outlook for outlook in earlier}
    names = state.settings.harnesses if state.settings else ()
    return [Outlook(state, name, enabled, before.get(name)) for name in names]
