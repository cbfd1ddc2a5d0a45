"""What a start would do now, by the facts in the log. `drift`, `status`, `explain` and live sync all read this."""

from collections.abc import Iterable
from functools import cached_property

from reconcilers.harnesses import harness
from reconcilers.plan.desired import LAYOUT_VERSION, Desired
from reconcilers.plan.planner import has_effect, plan
from store.model.decision import Action, Circumstances, Wanted
from store.model.state import AgentState


class Outlook:
    """For one harness of one agent, with time enough and a CLI that is new enough."""

    def __init__(self, state: AgentState, name: str, enabled: bool) -> None:
        self.harness = harness(name)
        self.history = state.harness(name)
        self._state = state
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
        wanted = Desired.of(self._state, self.harness, history.observed.names).wanted.values()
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


def outlooks_of(state: AgentState, enabled: bool) -> list[Outlook]:
    return [Outlook(state, name, enabled) for name in state.settings.harnesses] if state.settings else []
