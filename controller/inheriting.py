"""A home that an agent moves into may hold plugins from a forgotten agent, another store, or Scion."""

from reconcilers.harnesses import harness
from reconcilers.host import Host
from reconcilers.statefiles import StateFiles
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.journal import Journal
from store.text import some_of


def require_none_dropped(journal: Journal, host: Host) -> None:
    """Its first start would take those over, and remove the ones that it does not want."""
    state = journal.state
    assert state.settings
    listed: set[str] = set()
    for name in () if state.settings.scion else state.settings.harnesses:
        with Target(journal, harness(name), host) as target:
            listed |= StateFiles(target).claims.keys()
    if dropped := sorted(listed - state.bundles.keys()):
        raise PlugkeepError(
            f"{state.settings.home} already has {some_of(dropped)}, which {state.name} would remove; "
            "name the template that has them too, or pass --replace"
        )
