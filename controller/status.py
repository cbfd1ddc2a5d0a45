"""What agents have, as their last start left it."""

from collections.abc import Iterable
from typing import Any

from store.decision import Status
from store.state import AgentState


def statuses(state: AgentState) -> dict[str, Status]:
    """A harness that has not been started has an empty status."""
    names = state.settings.harnesses if state.settings else ()
    return {name: state.harness(name).status or Status(harness=name) for name in names}


def status_json(states: Iterable[AgentState]) -> dict[str, Any]:
    return {"agents": [_agent_json(state) for state in states]}


def _agent_json(state: AgentState) -> dict[str, Any]:
    harnesses = statuses(state)
    return {
        "name": state.name,
        "home": state.settings.home if state.settings else None,
        "revision": state.revision.revision if state.revision else None,
        "templates": list(state.templates),
        "harnesses": {name: status.model_dump(mode="json") for name, status in harnesses.items()},
        "unmanaged": {name: list(state.harness(name).observed.unmanaged) for name in harnesses},
    }
