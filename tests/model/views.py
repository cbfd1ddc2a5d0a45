"""What each harness would load from a home, written out by hand so that it owes nothing to the engine."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import yaml

OURS = ".scion/agent-plugins"
MARKET = "scion-agent-plugins"


def parse(file):
    text = file.read_text() if file.exists() else ""
    if file.suffix == ".toml":
        return tomllib.loads(text)
    if file.suffix == ".yaml":
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    return json.loads(re.sub(r"(?m)^\s*//.*", "", text).strip() or "{}")


def setting(file, *keys):
    """None if it is not there, or the file does not parse."""
    try:
        return reduce(lambda table, key: table[key], keys, parse(file))
    except (KeyError, ValueError, yaml.YAMLError):
        return None


@dataclass(frozen=True)
class View:
    """Paths are patterns in the home, with the plugin's `name`, or `dashed` where dots are not allowed."""

    roots: tuple[str, ...]
    registry: str  # the one that its user edits
    is_on: Callable  # (home, name, root)
    skills_apart: str | None = None

    def folders(self, home, name):
        """All that hold the plugin's files."""
        patterns = filter(None, [*self.roots, self.skills_apart])
        return [
            path for pattern in patterns for path in sorted(home.glob(fill(pattern, name))) if path.is_dir()
        ]

    def loaded(self, home, name):
        """The (root, skills folder) of each copy that is switched on."""
        roots = [root for pattern in self.roots for root in sorted(home.glob(fill(pattern, name)))]
        apart = self.skills_apart and home / fill(self.skills_apart, name)
        return [(root, apart or root / "skills") for root in roots if self.is_on(home, name, root)]


def fill(pattern, name):
    return pattern.format(name=name, dashed=dashed(name))


def dashed(name):
    return name.replace(".", "--")


def _codex(home, name, root):
    config = home / ".codex/config.toml"
    listed = setting(home / OURS / ".agents/plugins/marketplace.json", "plugins") or []
    return (
        setting(config, "plugins", f"{name}@{MARKET}", "enabled") is True
        and setting(config, "marketplaces", MARKET, "source") == str(home / OURS)
        and any(each["name"] == name for each in listed)
        and (root / "plugin.json").is_file()
    )


def _copilot(home, name, root):
    settings = home / ".copilot/settings.json"
    if root.parent.name == "_direct":
        installed = setting(home / ".copilot/config.json", "installedPlugins") or []
        on = any(each["cache_path"] == str(root) and each["enabled"] for each in installed)
    else:
        listed = setting(home / OURS / "copilot/.github/plugin/marketplace.json", "plugins") or []
        on = (
            setting(settings, "enabledPlugins", f"{name}@{MARKET}") is True
            and setting(settings, "extraKnownMarketplaces", MARKET, "source", "path") == str(root.parents[1])
            and any(each["name"] == name for each in listed)
        )
    return on and (root / "plugin.json").is_file()


def _claude(home, name, root):
    enabled = setting(home / ".claude/settings.json", "enabledPlugins", f"{name}@skills-dir")
    return enabled is not False and (root / ".claude-plugin/plugin.json").is_file()


def _gemini(home, name, root):
    overrides = setting(root.parent / "extension-enablement.json", dashed(name), "overrides") or []
    return f"!{home}/*" not in overrides and (root / "gemini-extension.json").is_file()


def _grok(home, name, root):
    enabled, disabled = (
        setting(home / ".grok/config.toml", "plugins", key) for key in ("enabled", "disabled")
    )
    return dashed(name) in set(enabled or ()) - set(disabled or ()) and (root / "plugin.json").is_file()


def _opencode(home, name, root):
    folder = home / ".config/opencode"
    return any(
        server["command"][0].startswith(f"{root}/")
        and all(setting(file, "mcp", key, "enabled") is not False for file in folder.glob("*.json*"))
        for key, server in (setting(folder / "config.json", "mcp") or {}).items()
    )


def _hermes(home, name, root):
    config = home / ".hermes/config.yaml"
    return name.replace(".", "-") not in (setting(config, "skills", "disabled") or ()) and any(
        server["command"].startswith(f"{root}/") and server.get("enabled") is not False
        for server in (setting(config, "mcp_servers") or {}).values()
    )


def _antigravity(home, name, root):
    enabled = setting(home / ".gemini/config/config.json", "plugins", name, "enabled")
    return enabled is not False and (root / "plugin.json").is_file()


VIEWS = {
    "codex": View((f".codex/plugins/cache/{MARKET}/{{name}}/*",), ".codex/config.toml", _codex),
    "copilot": View(
        (OURS + "/copilot/plugins/{name}", ".copilot/installed-plugins/_direct/{name}"),
        ".copilot/settings.json",
        _copilot,
    ),
    "claude": View((".claude/skills/{name}",), ".claude/settings.json", _claude),
    "gemini-cli": View((".gemini/extensions/{dashed}",), ".gemini/settings.json", _gemini),
    "opencode": View(
        (OURS + "/opencode/{name}",),
        ".config/opencode/config.json",
        _opencode,
        ".config/opencode/skills/{name}",
    ),
    "grok-build": View((".grok/plugins/{dashed}",), ".grok/config.toml", _grok),
    "hermes": View((OURS + "/hermes/{name}",), ".hermes/config.yaml", _hermes, ".hermes/skills/{name}"),
    "antigravity": View((".gemini/config/plugins/{name}",), ".gemini/config/config.json", _antigravity),
}
