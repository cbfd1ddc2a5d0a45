"""What a user does by hand in each harness's files."""

import json

import yaml

from tests.support.world import write

# The variable that moves each harness's folder, and where that is otherwise.
MOVED = {
    "codex": ("CODEX_HOME", ".codex"),
    "copilot": ("COPILOT_HOME", ".copilot"),
    "claude": ("CLAUDE_CONFIG_DIR", ".claude"),
    "muse-code": ("XDG_DATA_HOME", ".local/share"),
    "gemini-cli": ("GEMINI_CLI_HOME", ".gemini"),
    "opencode": ("XDG_CONFIG_HOME", ".config"),
    "grok-build": ("GROK_HOME", ".grok"),
    "hermes": ("HERMES_HOME", ".hermes"),
}
SKILLS = {
    "codex": ".codex/skills",
    "copilot": ".copilot/skills",
    "claude": ".claude/skills",
    "gemini-cli": ".gemini/skills",
    "opencode": ".config/opencode/skills",
    "grok-build": ".grok/skills",
    "hermes": ".hermes/skills",
}


def put(file, *path, value):
    """Set one key of a JSON or YAML file, rewriting the rest as a harness would."""
    table = document = (yaml.safe_load(file.read_text()) if file.exists() else None) or {}
    for key in path[:-1]:
        table = table.setdefault(key, {})
    table[path[-1]] = value
    write(file, yaml.safe_dump(document) if file.suffix == ".yaml" else json.dumps(document, indent=2))


def append(file, text):
    write(file, (file.read_text() if file.exists() else "") + text)


def replace(file, old, new):
    assert old in file.read_text()
    write(file, file.read_text().replace(old, new))


def disable(home, harness, plugin):
    """Switch off a plugin made by `World.bundle`."""
    match harness:
        case "codex":
            replace(home / ".codex/config.toml", "enabled = true", "enabled = false")
        case "copilot":
            put(
                home / ".copilot/settings.json",
                "enabledPlugins",
                f"{plugin}@scion-agent-plugins",
                value=False,
            )
        case "claude":
            put(home / ".claude/settings.json", "enabledPlugins", f"{plugin}@skills-dir", value=False)
        case "muse-code":
            put(home / ".local/share/muse/plugins/installed.json", "plugins", plugin, "enabled", value=False)
        case "gemini-cli":
            put(
                home / ".gemini/extensions/extension-enablement.json",
                plugin,
                "overrides",
                value=[f"!{home}/*"],
            )
        case "opencode":
            put(home / ".config/opencode/opencode.json", "mcp", f"{plugin}-server", "enabled", value=False)
        case "grok-build":
            replace(home / ".grok/config.toml", "[plugins]\n", f'[plugins]\ndisabled = ["{plugin}"]\n')
        case "hermes":
            put(home / ".hermes/config.yaml", "mcp_servers", f"{plugin}-server", "enabled", value=False)
            put(home / ".hermes/config.yaml", "skills", "disabled", value=[f"{plugin}-skill"])
        case "antigravity":
            put(home / ".gemini/config/config.json", "plugins", plugin, "enabled", value=False)


def add_own_server(home, harness, name, argv):
    server = {"command": argv[0], "args": argv[1:]}
    table = f"[mcp_servers.{name}]\n" + "".join(
        f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in server.items()
    )
    match harness:
        case "codex":
            append(home / ".codex/config.toml", table)
        case "copilot":
            put(home / ".copilot/mcp-config.json", "mcpServers", name, value=server | {"tools": ["*"]})
        case "claude":
            put(home / ".claude.json", "mcpServers", name, value=server)
        case "gemini-cli":
            put(home / ".gemini/settings.json", "mcpServers", name, value=server)
        case "opencode":
            put(home / ".config/opencode/config.json", "mcp", name, value={"type": "local", "command": argv})
        case "grok-build":
            append(home / ".grok/config.toml", table)
        case "hermes":
            put(home / ".hermes/config.yaml", "mcp_servers", name, value=server)


def add_own_skill(home, harness, name):
    text = f"---\nname: {name}\ndescription: The user's own.\n---\n\nMine.\n"
    return write(home / SKILLS[harness] / name / "SKILL.md", text)
