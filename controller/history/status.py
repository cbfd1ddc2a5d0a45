"""What agents have: now, or as the log had it at some moment."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from controller.agents.flag import is_enabled
from controller.agents.moments import Moment, time_of
from controller.agents.saved import Saved, measure_saved
from controller.history.health import Table
from controller.history.looking import is_here
from controller.history.supplies import checked_health
from reconcilers.fs.host import Host
from store.errors import PlugkeepError
from store.model.decision import Status
from store.model.events import Installed
from store.model.state import AgentState
from store.store import Store

LOOKING_SECONDS = 1.0  # for all homes together, unless the agents were named


@dataclass(frozen=True)
class View:
    state: AgentState
    enabled: bool
    plugins: Table
    as_of: str | None  # the time of its last event, or None if its home was looked at just now
    trouble: str | None = None  # why its home could not be looked at
    saved: Saved | None = None  # what has been moved aside in its home, if that was looked at


def recalled(store: Store, agent: str, moment: Moment, trouble: str | None = None) -> View:
    until = moment.until(store, agent)
    state = store.agent(agent, until)
    enabled = is_enabled(store, state, until)
    plugins = checked_health(store, state, enabled)
    return View(state, enabled, plugins, time_of(store, state.seq) or "", trouble)


def current(store: Store, agents: Sequence[str], host: Host, *, hurried: bool) -> Iterator[View]:
    """Looks at each home. In a hurry, those that time does not allow for are as the log last saw them."""
    from controller.agents.reconcile import observe
    from reconcilers.fs.home import describe

    began = host.clock()
    for agent in agents:
        if (hurried and host.clock() - began > LOOKING_SECONDS) or not is_here(store.settings(agent)):
            yield recalled(store, agent, Moment())
            continue
        try:
            observe(store, agent, host, timeout=0)
        except (PlugkeepError, OSError) as error:
            yield recalled(store, agent, Moment(), describe(error))
        else:
            state = store.agent(agent)
            enabled = is_enabled(store, state)
            saved = measure_saved(state.settings, host) if state.settings else None
            yield View(state, enabled, checked_health(store, state, enabled), None, saved=saved)


def logged_warnings(store: Store, state: AgentState) -> list[str]:
    """What was said of each wanted plugin when it was read, and when it was last installed in each harness."""
    copies = {
        (harness, plugin)
        for harness in (state.settings.harnesses if state.settings else ())
        for plugin in state.harness(harness).installed
    }
    found: dict[tuple[str, str], tuple[str, ...]] = {}
    for logged in store.log.read(state.name, until=state.seq, types=[Installed], newest_first=True):
        if isinstance(event := logged.event, Installed) and (event.harness, event.plugin) in copies:
            found.setdefault((event.harness, event.plugin), event.warnings)
        if len(found) == len(copies):
            break
    lists = *(bundle.warnings for bundle in state.bundles.values()), *reversed(found.values())
    return list(dict.fromkeys(text for texts in lists for text in texts))


def statuses(state: AgentState) -> dict[str, Status]:
    """As each harness's last start left it. One that has not been started has an empty status."""
    names = state.settings.harnesses if state.settings else ()
    return {name: state.harness(name).status or Status(harness=name) for name in names}


def view_json(view: View) -> dict[str, Any]:
    state, harnesses = view.state, statuses(view.state)
    return {
        "name": state.name,
        "home": state.settings.home if state.settings else None,
        "project": state.settings.project if state.settings else None,
        "managed": state.managed,
        "revision": state.revision.revision if state.revision else None,
        "templates": list(state.templates),
        "harnesses": {name: status.to_dict() for name, status in harnesses.items()},
        "unmanaged": {name: list(state.harness(name).observed.unmanaged) for name in harnesses},
        "enabled": view.enabled,
        "skipped": [skip.to_dict() for skip in state.revision.skipped] if state.revision else [],
        "looked": view.as_of is None,
        "saved": asdict(view.saved) if view.saved else None,
        "plugins": {
            plugin: {harness: health.as_json() for harness, health in row.items()}
            for plugin, row in view.plugins.items()
        },
    }
