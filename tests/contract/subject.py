"""One harness in a scratch home, and what it would load from there.

These facts are written out again, and not taken from the descriptions that they check.
"""

import json
import tomllib
from pathlib import Path

import pytest
import yaml

from reconcilers.harnesses import NAMES
from tests.standins.muse import install_muse
from tests.support.world import snapshot

OURS = ".scion/agent-plugins"
MUSE = ".local/share/muse"

# Where a plugin's copy is. muse chooses for itself.
ROOTS = {
    "codex": ".codex/plugins/cache/scion-agent-plugins/{}/1.0.0",
    "copilot": OURS + "/copilot/plugins/{}",
    "claude": ".claude/skills/{}",
    "gemini-cli": ".gemini/extensions/{}",
    "opencode": OURS + "/opencode/{}",
    "grok-build": ".grok/plugins/{}",
    "hermes": OURS + "/hermes/{}",
    "antigravity": ".gemini/config/plugins/{}",
}
SKILL_COPIES = {"opencode": ".config/opencode/skills/{}", "hermes": ".hermes/skills/{}"}
SERVER_LISTS = {
    "claude": ".claude-plugin/plugin.json",
    "gemini-cli": "gemini-extension.json",
    "grok-build": ".mcp.json",
    "antigravity": "mcp_config.json",
}
# The file of the user's that an install has to change.
REGISTRIES = {
    "codex": ".codex/config.toml",
    "copilot": ".copilot/settings.json",
    "opencode": ".config/opencode/config.json",
    "grok-build": ".grok/config.toml",
    "hermes": ".hermes/config.yaml",
}
SERVER_TABLES = {"opencode": "mcp", "hermes": "mcp_servers"}


def only(*harnesses):
    return pytest.mark.parametrize("subject", harnesses, indirect=True)


def all_but(*harnesses):
    return only(*(name for name in NAMES if name not in harnesses))


class Subject:
    def __init__(self, world, name):
        self.world = world
        self.name = name
        if name == "muse-code":
            self.muse = install_muse(world.bin)

    @property
    def home(self):
        return self.world.home

    @property
    def registry_file(self):
        return self.home / REGISTRIES[self.name]

    def apply(self, *plugins, **options):
        self.world.template(*plugins)
        return self.world.apply(self.name, **options)

    def start(self, **options):
        return self.world.run("start", "--strict", **options)

    def status(self):
        return self.world.status(self.name)

    def drift(self):
        return {(each["plugin"], each["kind"]) for each in self.world.json("drift", code=None)}

    def snapshot(self):
        """The home, less the status file. A file that was written again differs."""
        files = snapshot(self.home, stamps=True)
        return {path: file for path, file in files.items() if not path.startswith(f"{OURS}/status-")}

    def registry(self):
        file = self.home / REGISTRIES.get(self.name, f"{MUSE}/plugins/installed.json")
        parse = {".toml": tomllib.loads, ".yaml": yaml.safe_load, ".json": json.loads}[file.suffix]
        return (parse(file.read_text("utf-8-sig")) if file.exists() else None) or {}

    def root(self, plugin):
        if self.name == "muse-code":
            return self.home / MUSE / self.registry()["plugins"][plugin]["cache_path"]
        return self.home / ROOTS[self.name].format(plugin)

    def skills_folder(self, plugin):
        copy = SKILL_COPIES.get(self.name)
        return self.home / copy.format(plugin) if copy else self.root(plugin) / "skills"

    def skill_file(self, plugin):
        return self.skills_folder(plugin) / f"{plugin}-skill/SKILL.md"

    def data(self, plugin):
        folder = ".copilot/plugin-data/scion-agent-plugins" if self.name == "copilot" else f"{OURS}/data"
        return self.home / folder / plugin

    def is_registered(self, plugin):
        registry, key = self.registry(), f"{plugin}@scion-agent-plugins"
        match self.name:
            case "codex":
                return registry.get("plugins", {}).get(key, {}).get("enabled", False)
            case "copilot":
                return registry.get("enabledPlugins", {}).get(key, False)
            case "muse-code":
                return registry.get("plugins", {}).get(plugin, {}).get("enabled", False)
            case "grok-build":
                return plugin in registry.get("plugins", {}).get("enabled", [])
        return True

    def skills(self, plugin):
        """Each skill's text, by its folder."""
        files = self.skills_folder(plugin).glob("*/SKILL.md") if self.is_registered(plugin) else ()
        return {file.parent.name: file.read_text() for file in files}

    def servers(self, plugin):
        """Where a harness has one table for them, every plugin's and the user's."""
        if self.name in SERVER_TABLES:
            return self.registry().get(SERVER_TABLES[self.name]) or {}
        if not self.is_registered(plugin):
            return {}
        file = Path(self.root(plugin), SERVER_LISTS.get(self.name, "mcp.json"))
        return json.loads(file.read_text()).get("mcpServers", {}) if file.exists() else {}

    def has(self, plugin):
        """Whether it has both parts of a plugin made by `World.bundle`. It must not have just one."""
        skill, server = f"{plugin}-skill" in self.skills(plugin), f"{plugin}-server" in self.servers(plugin)
        assert skill == server
        return skill
