"""Each plugin of an agent: where it is from, what it is made of, and what each harness has of it."""

from typing import Any

from controller.agents.variables import variables_of
from controller.history.health import Health
from controller.history.status import View
from store.model.bundle import Bundle
from store.text import natural


def listing(view: View) -> dict[str, Any]:
    bundles = sorted(view.state.bundles.values(), key=lambda bundle: natural(bundle.name))
    plugins = [_plugin(bundle, view.plugins.get(bundle.name, {})) for bundle in bundles]
    return {"name": view.state.name, "plugins": plugins}


def _plugin(bundle: Bundle, row: dict[str, Health]) -> dict[str, Any]:
    origin = bundle.origin
    return {
        "name": bundle.name,
        "version": bundle.version,
        "source": origin.url or origin.template or origin.path,
        "path": origin.path if origin.url or origin.template else ".",
        "ref": origin.ref,
        "commit": origin.commit,
        "digest": bundle.digest,
        "added": not origin.template,
        "skills": [skill.name for skill in bundle.skills],
        "servers": list(bundle.servers),
        "commands": bundle.part_names("command"),
        "agents": bundle.part_names("agent"),
        "hooks": [hook.to_dict() for hook in bundle.hooks],
        "hooks_allowed": bundle.hooks_allowed,
        "variables": sorted(variables_of(bundle)),
        "harnesses": {harness: health.as_json() for harness, health in row.items()},
    }
