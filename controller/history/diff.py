"""What changed for one agent between two moments."""

from typing import Any

from controller.agents.flag import is_enabled
from controller.bundles.differences import differences, files_of
from controller.history.drift import drift_of
from controller.history.health import Health, health_table
from controller.history.patches.text import Patches, Version
from store.model.bundle import Bundle
from store.model.state import AgentState
from store.staged.files import Files
from store.store import Store
from store.tree import Tree, made_private


def diff(store: Store, agent: str, since: int, until: int) -> dict[str, Any]:
    old, new = store.agent(agent, since), store.agent(agent, until)
    was_on, is_on = is_enabled(store, old, since), is_enabled(store, new, until)
    settings = _settings(old, was_on), _settings(new, is_on)
    cells = _cells(health_table(old, was_on)), _cells(health_table(new, is_on))
    drift = [{row.place: row for row in drift_of(*each)} for each in ((old, was_on), (new, is_on))]
    bundles = old.bundles, new.bundles
    contents = [{name: (b.digest, b.pass_env) for name, b in each.items()} for each in bundles]
    head, patches = store.log.head(), Patches()
    return {
        "agent": agent,
        "from": min(since, head),
        "to": min(until, head),
        "settings": [
            {"name": name, "from": settings[0].get(name), "to": settings[1].get(name)}
            for name in differences(*settings)
        ],
        "plugins": [
            _plugin(store.files, patches, name, change, bundles[0].get(name), bundles[1].get(name))
            for name, change in differences(*contents).items()
        ],
        "states": [
            {"plugin": key[0], "harness": key[1], "from": cells[0].get(key), "to": cells[1].get(key)}
            for key in differences(*cells)
        ],
        "drift": {
            "appeared": [row.as_json() for place, row in drift[1].items() if place not in drift[0]],
            "gone": [row.as_json() for place, row in drift[0].items() if place not in drift[1]],
        },
    }


def _settings(state: AgentState, enabled: bool) -> dict[str, Any]:
    if not state.settings:
        return {}
    return state.settings.replace(paused=False).to_dict(defaults=False) | {
        "rolled back": state.settings.paused,
        "sync": state.settings.sync,
        "experiment": enabled,
        "managed": state.managed,
        "revision": state.revision.revision if state.revision else None,
        "templates": list(state.templates),
    }


def _cells(table: dict[str, dict[str, Health]]) -> dict[tuple[str, str], str]:
    return {(plugin, harness): cell.state for plugin, row in table.items() for harness, cell in row.items()}


def _plugin(
    files: Files, patches: Patches, name: str, change: str, old: Bundle | None, new: Bundle | None
) -> dict[str, Any]:
    trees = [files.tree(bundle.digest) if bundle else {} for bundle in (old, new)]
    cleaned = (files.tree(bundle.clean) for bundle in (old, new) if bundle)
    private = {path for tree in cleaned for path, node in tree.items() if node.private}
    before, after = (files_of(made_private(tree, private)) for tree in trees)

    def versions(path: str) -> list[Version | None]:
        return [
            Version.staged(files.blobs, path, tree[path]) if path in tree else None
            for tree in (before, after)
        ]

    return {
        "name": name,
        "change": change,
        "from": old and {"version": old.version, "digest": old.digest},
        "to": new and {"version": new.version, "digest": new.digest},
        "skills": differences(_skills(old, trees[0]), _skills(new, trees[1])),
        "servers": differences(old.servers if old else {}, new.servers if new else {}),
        "files": [
            {"path": path, "change": how, "diff": patches.text(name, path, *versions(path))}
            for path, how in differences(before, after).items()
        ],
    }


def _skills(bundle: Bundle | None, tree: Tree) -> dict[str, Tree]:
    skills: dict[str, Tree] = {skill.name: {} for skill in (bundle.skills if bundle else ())}
    for path, node in tree.items():
        match path.split("/", 2):
            case "skills", name, inside if name in skills:
                skills[name][inside] = node
    return skills
