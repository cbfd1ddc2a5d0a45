"""What an agent inherits: from a forgotten one of its name, and from whoever had its home before."""

from reconcilers.harnesses import harness
from reconcilers.host import Host
from reconcilers.statefiles import StateFiles
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.journal import Journal
from store.settings import Settings
from store.state import AgentState
from store.text import some_of


def starts_afresh(state: AgentState, settings: Settings) -> bool:
    """A forgotten agent's plugins are wanted again only in the home that still has them, or by Scion."""
    if not (state.forgotten and state.settings) or settings.scion:
        return False
    still_installed = not state.deleted and any(each.recorded for each in state.harnesses.values())
    return not (still_installed and state.settings.home == settings.home)


def require_none_dropped(journal: Journal, host: Host) -> None:
    """An agent's first start in a home takes over the plugins there, and removes those that it does not want."""
    state = journal.state
    assert state.settings
    listed: set[str] = set()
    for name in () if state.settings.scion else state.settings.harnesses:
        with Target(journal, harness(name), host) as target:
            listed |= StateFiles(target).claims.keys()
    if dropped := sorted(listed - state.bundles.keys()):
        raise PlugkeepError(
            f"{state.settings.home} already has {some_of(dropped)}, which {state.name} would remove; "
            "apply a template that has them too, or pass --replace"
        )
