"""The files that a start consults, with what a harness or its user has put there."""

SERVERS = {"mine": {"command": "mine"}}
CONSULTED = {
    "codex": {".codex/config.toml": {"mcp_servers": SERVERS}},
    "copilot": {
        ".copilot/config.json": {
            "installedPlugins": [{"name": "own", "marketplace": "m", "source": {"path": "/p"}}]
        },
        ".copilot/mcp-config.json": {"mcpServers": SERVERS},
    },
    "claude": {".claude/settings.json": {"enabledPlugins": {"kit@skills-dir": True}}},
    "gemini-cli": {
        ".gemini/settings.json": {"mcpServers": SERVERS, "skills": {"disabled": ["own"]}},
        ".gemini/extensions/extension-enablement.json": {"kit": {"overrides": ["/p"]}},
        ".gemini/extensions/own/gemini-extension.json": {"mcpServers": SERVERS},
        ".gemini/mcp-server-enablement.json": {"kit-server": {"enabled": True}},
    },
    "opencode": {".config/opencode/opencode.json": {"mcp": SERVERS}},
    "grok-build": {
        ".grok/config.toml": {"mcp_servers": SERVERS, "plugins": {"disabled": ["own"]}},
        ".grok/installed-plugins/registry.json": {"repos": {"r": {"plugins": {"own": {}}}}},
    },
    "hermes": {".hermes/config.yaml": {"mcp_servers": SERVERS, "skills": {"disabled": ["own"]}}},
    "antigravity": {".gemini/config/config.json": {"plugins": {"kit": {"enabled": True}}}},
}
