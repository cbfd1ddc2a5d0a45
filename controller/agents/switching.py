"""Giving an agent more harnesses, or other ones. Those that it leaves keep their plugins until they are pruned."""

from collections.abc import Iterator, Sequence

from controller.agents import scopes
from controller.agents.authority import authority_of
from controller.agents.environment import harnesses_found, own_home
from controller.agents.revisions import revising
from controller.agents.settings import Options, configure
from controller.hints import command_for
from reconcilers.fs.host import Host
from reconcilers.harnesses import harness
from store.model.bundle import Scope
from store.model.settings import Settings
from store.model.state import AgentState
from store.store import Store
from store.text import some_of


def switch(store: Store, agents: Sequence[str], options: Options, host: Host) -> list[str]:
    """Returns warnings."""
    before = {agent: store.settings(agent) for agent in agents}
    with revising(store) as changes:
        for agent in agents:
            changes.configure(agent, configure(agent, store.settings(agent), options, host))
    return [text for agent, old in before.items() for text in left_behind(old, changes.journal(agent).state)]


def extend(store: Store, agents: Sequence[str], harnesses: tuple[str, ...], host: Host) -> None:
    """The agents keep their harnesses, and these get each plugin that is not confined to some of those."""
    with revising(store) as changes:
        for agent in agents:
            old = store.settings(agent)
            assert old
            settings = configure(agent, old, Options(harnesses=harnesses, for_plugin=True), host)
            by_request = tuple(each for each in old.by_request if each not in harnesses)
            changes.configure(agent, settings.replace(by_request=by_request))
            before = changes.current(agent)
            widened = {
                name: scope if name in before.adopted else scopes.extended(scope, harnesses, old)
                for name, scope in before.scopes.items()
            }
            changes.revise(agent, "harnesses", scopes=widened)


def unserved_harnesses(store: Store, state: AgentState, host: Host) -> list[str]:
    """For an agent in the user's own home: those found that it has never had, and that no other agent has there."""
    settings = state.settings
    if not (settings and state.managed and settings.own and settings.home == own_home(host)):
        return []
    authority = authority_of(settings)
    if settings.imported or authority.owner or authority.names_harnesses(settings):
        return []
    sharing = (each for each in store.managed().values() if each.shares_home_with(settings))
    known = {*state.harnesses, *(name for each in sharing for name in each.harnesses)}
    usable = (name for name in harnesses_found(host) if harness(name).project or not settings.project)
    return [name for name in usable if name not in known]


def way_to_serve(state: AgentState, harnesses: Sequence[str]) -> str:
    """A command. Where each plugin is confined to some harnesses, only the user can say which should follow."""
    assert state.settings
    if files := authority_of(state.settings).files(state.settings):
        return files.command
    confined = state.revision.scopes if state.revision else {}
    general = (scopes.is_general(confined.get(name, Scope()), state.settings) for name in state.bundles)
    if state.bundles and not any(general):
        return command_for(state.name, "add", "SOURCE", "--harness", ",".join(harnesses))
    return f"plugkeep start {state.name} --add-harness {','.join(harnesses)}"


def left_behind(old: Settings | None, state: AgentState) -> Iterator[str]:
    """What the change from `old` to the agent's present settings leaves unmanaged."""
    settings = state.settings
    if not (old and settings):
        return
    if old.home != settings.home:
        yield f"{state.name} has moved; the plugins in {old.home} stay there"
        return
    left = [name for name in old.harnesses if name not in settings.harnesses]
    for name in left:
        if plugins := sorted(state.harness(name).recorded):
            yield (
                f"{state.name} no longer manages {name}, which keeps {some_of(plugins)}; "
                f"`plugkeep start {state.name} --prune` uninstalls them there"
            )
    for name, scope in state.revision.scopes.items() if left and state.revision else ():
        if not any(map(scope.covers, settings.harnesses)):
            yield (
                f'plugin "{name}" was added for {", ".join(scope.harnesses or ())} only, '
                f"so no harness of {state.name} has it now; add it again to change that"
            )
