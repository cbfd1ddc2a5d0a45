"""An event as `log --json` and the API give it: its own fields, and the wording of its facts and causes."""

from typing import Any

from controller.history.seen import Seen
from reconcilers.wording import Wording
from store.model.decision import Action
from store.model.events import Logged, Observed, Planned


def event_json(logged: Logged) -> dict[str, Any]:
    event = logged.event
    fields = event.to_dict()
    if isinstance(event, Planned):
        wording = Wording(event.harness, cli_version=event.circumstances.cli_version)
        fields["actions"] = [action_json(action, wording) for action in event.actions]
    elif isinstance(event, Observed):
        for plugin, shown in fields["observation"]["plugins"].items():
            seen = Seen(event.harness, plugin, event.observation.plugins[plugin])
            del shown["verdict"]
            shown |= seen.verdict.to_dict()
            for finding in shown["findings"]:
                finding["kept"] = finding["path"] in seen.kept
    return {"seq": logged.seq, "at": logged.at, "agent": logged.agent or None, "type": event.type} | fields


def action_json(action: Action, wording: Wording) -> dict[str, Any]:
    return action.to_dict() | {"reason": wording.reason(action)}
