"""claude does not read Agent Plugins. It loads a folder in its skills directory that has a manifest of its own."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from reconcilers.config.entries import dig
from reconcilers.fs.paths import PROJECT, PROJECT_PREFIX, HomePaths
from reconcilers.render.builder import PLACEHOLDER, Builder, expandable, json_bytes
from reconcilers.render.launcher import add_launcher
from reconcilers.render.marketplace import LocalMarketplace
from reconcilers.render.native_parts import CLAUDE_VARIABLES, MARKDOWN_AGENTS, MARKDOWN_COMMANDS, Takes
from reconcilers.render.references import server_references, with_defaults
from reconcilers.render.remote import Expansion, fit_remote_servers
from reconcilers.render.spec import (
    Folder,
    Harness,
    Layout,
    Look,
    Namespace,
    OwnershipPolicy,
    ProjectRoute,
    keys,
    outside_repository,
)
from reconcilers.render.switches import is_strict_json
from reconcilers.render.versions import older
from reconcilers.skills.rules import (
    REMOVE,
    UNINDENTED_LINE,
    SkillRules,
    Withheld,
    Written,
    truth,
    utf16_length,
)
from store.model.bundle import RemoteServer, Server, StdioServer
from store.model.installation import Entry, Installation
from store.model.observation import Switch

MANIFEST = ".claude-plugin/plugin.json"
ROOT = "${CLAUDE_PLUGIN_ROOT}"
PROJECT_SETTINGS = f"{PROJECT}/.claude/settings.local.json"

# claude loads these from a plugin's root by itself, which would bypass validation.
_UNCHECKED = (
    *(".claude-plugin", ".mcp.json", ".lsp.json", "settings.json"),
    *("agents", "commands", "hooks", "monitors", "output-styles", "themes", "workflows"),
)
_LOOKS_UPWARDS = "2.1.358"  # for a project's settings, which 2.1.157 does not
_ENTER_AND_RUN = 'cd "$1" || exit 127; shift; exec "$@"'  # claude has no `cwd`


def lay_out(builder: Builder) -> Layout:
    name, paths = builder.name, builder.paths
    builder.leave_out(*_UNCHECKED)
    builder.leave_out(
        "SKILL.md", message="ignored root SKILL.md in bundle (Agent Plugins skills live under skills/)"
    )
    builder.mention_unused("com.github.copilot")
    builder.put(MANIFEST, json_bytes(manifest(builder, paths.visible(builder.data))))
    return Layout(
        folders=[Folder(builder.root, builder.tree)],
        entries=_project_entries(builder)
        if builder.in_project
        else [_off(f"{name}@skills-dir", _settings(paths), veto=True)],
        native_ref={"path": paths.visible(builder.root)},
        data=builder.data,
    )


def _off(key: str, file: str, *, veto: bool = False) -> Entry:
    return Entry(file=file, format="json", path=("enabledPlugins", key), value=False, veto=veto, strict=veto)


def _project_entries(builder: Builder) -> list[Entry]:
    """claude takes a marketplace from the home's settings only."""
    marketplace = _marketplace(builder.paths)
    outer = (each for each in builder.paths.outer if each.settings.project)
    return [
        *marketplace.listing(builder, _settings(builder.paths)),
        _known(marketplace, builder.paths),
        *(_off(key, PROJECT_SETTINGS) for key in (f"{builder.name}@skills-dir", *builder.rivals.plugins)),
        *(_marketplace(each).enabling(builder.name, PROJECT_SETTINGS, on=False) for each in outer),
        marketplace.enabling(builder.name, PROJECT_SETTINGS),
    ]


def _known(marketplace: LocalMarketplace, paths: HomePaths) -> Entry:
    """claude would add this itself, but never take it out again."""
    folder = paths.visible(marketplace.folder)
    return Entry(
        file=f"{_folder(paths)}/plugins/known_marketplaces.json",
        format="json",
        path=(marketplace.name,),
        value={"source": {"source": "directory", "path": folder}, "installLocation": folder},
        unchecked={"lastUpdated": "1970-01-01T00:00:00.000Z"},
    )


def _marketplace(paths: HomePaths) -> LocalMarketplace:
    return LocalMarketplace(paths.marketplace, f"{paths.plugins}/claude", ".claude-plugin/marketplace.json")


def _root(builder: Builder) -> str:
    if builder.in_project:
        return _marketplace(builder.paths).root(builder.name)
    return f"{_skills(builder.paths)}/{builder.name}"


def manifest(builder: Builder, data: str) -> dict[str, Any]:
    """claude's manifest for the plugin being built, with `data` for PLUGIN_DATA."""
    for name, server in list(builder.servers.items()):
        if isinstance(server, StdioServer) and any(server_references(server, builder.referable)):
            builder.servers[name] = StdioServer(type="stdio", command=f"./{add_launcher(builder, name)}")
        elif field := _expanded_field(server, builder.referable):
            builder.skip_server(name, f"claude would expand the ${{...}} text in its {field}")
    fit_remote_servers(builder, Expansion(re.compile(r"\$\{"), defaults=True))
    servers = {name: _translate(server, data) for name, server in builder.servers.items()}
    return builder.metadata(builder.name) | ({"mcpServers": servers} if servers else {})


def _expanded_field(server: Server, referable: set[str]) -> str | None:
    server = with_defaults(server, referable)
    if isinstance(server, RemoteServer):
        texts = {"url": [server.url], "headers": list(server.headers.values())}
    else:
        texts = {
            "command": [server.command],
            "args, env or cwd": [PLACEHOLDER.sub("_", t) for t in expandable(server)],
        }
    return next((field for field, values in texts.items() if any("${" in value for value in values)), None)


def _translate(server: Server, data: str) -> dict[str, Any]:
    if not isinstance(server, StdioServer):
        headers = {"headers": server.headers} if server.headers else {}
        return {"type": "sse" if server.type == "sse" else "http", "url": server.url, **headers}

    def expand(text: str) -> str:
        return PLACEHOLDER.sub(lambda found: ROOT if found[1] == "ROOT" else data, text)

    def rooted(path: str) -> str:
        return f"{ROOT}{path[1:]}" if path.startswith("./") else path

    cwd = rooted(expand(server.cwd)) if server.cwd else ROOT
    return {
        "type": "stdio",
        "command": "/bin/sh",
        "args": ["-c", _ENTER_AND_RUN, "sh", cwd, rooted(server.command), *map(expand, server.args)],
        "env": {key: expand(value) for key, value in server.env.items()}
        | {"PLUGIN_ROOT": ROOT, "PLUGIN_DATA": data},
    }


def _meaning(written: dict[str, Any]) -> object:
    """Scion's wrapper has `cd --`, and it ends no folder with a slash."""

    def plain(server: Any) -> Any:
        match server:
            case {"command": "/bin/sh", "args": ["-c", str(script), "sh", str(cwd), *rest]}:
                return server | {"args": [script.replace("cd -- ", "cd ", 1), cwd.rstrip("/"), *rest]}
        return server

    servers = written.get("mcpServers")
    if not isinstance(servers, dict):
        return written
    return written | {"mcpServers": {name: plain(server) for name, server in servers.items()}}


def _folder(paths: HomePaths) -> str:
    return paths.folder("CLAUDE_CONFIG_DIR", ".claude")


def _settings(paths: HomePaths) -> str:
    return f"{_folder(paths)}/settings.json"


def _skills(paths: HomePaths) -> str:
    return paths.settings.skills_dir or f"{_folder(paths)}/skills"


def _data(builder: Builder) -> str:
    """A plugin written for claude shares claude's own folder with its hooks. `a.b` and `a-b` would share it too."""
    if builder.bundle.format == "claude" and "." not in builder.name:
        source = builder.paths.marketplace if builder.in_project else "skills-dir"
        return f"{_folder(builder.paths)}/plugins/data/{builder.name}-{source}"
    return builder.paths.data(builder.name)


def unmanaged(look: Look, ours: set[str]) -> Iterator[str]:
    skills = _skills(look.paths)
    for name in look.names(skills):
        if name not in ours and not name.startswith(".") and look.exists(f"{skills}/{name}/{MANIFEST}"):
            yield f"{name}@skills-dir"
    enabled = keys(look.registry(_settings(look.paths), "json").get("enabledPlugins"))
    yield from (key for key in enabled if not key.endswith("@skills-dir"))


def switched_off(look: Look, name: str, installed: Installation) -> Iterator[Switch]:
    """A plugin from a marketplace takes the place of ours, unless it is a project's."""
    if look.paths.settings.project:
        yield from _off_in_project(look, name, installed)
        return
    file = f"{_folder(look.paths)}/plugins/installed_plugins.json"
    for key in _users_own(look, file, "plugins", name):
        yield Switch(kind="plugin", setting="plugins", file=file, name=key)


def _users_own(look: Look, file: str, table: str, name: str) -> Iterator[str]:
    """The keys in a table that are for a plugin of this name, and not for a copy of ours."""
    for key in sorted(keys(look.registry(file, "json").get(table))):
        plugin, _, source = key.rpartition("@")
        if plugin == name and source != "skills-dir" and not source.startswith(PROJECT_PREFIX):
            yield key


def _rival_plugins(look: Look, name: str) -> set[str]:
    """Of several with one name, claude loads the first that its settings enable."""
    files = _settings(look.paths), f"{PROJECT}/.claude/settings.json"
    return {key for file in files for key in _users_own(look, file, "enabledPlugins", name)}


def _off_in_project(look: Look, name: str, installed: Installation) -> Iterator[Switch]:
    """The settings at the top of the main work tree outrank those of any other folder of the repository."""
    for file in (_settings(look.paths), PROJECT_SETTINGS):
        if not is_strict_json(look.text(file)):
            yield Switch(kind="plugin", setting="syntax", file=file)
    work_tree = look.paths.settings.work_tree
    for outer in look.paths.outer:
        if work_tree and outer.settings.project == work_tree.main:
            digest = dig(look.registry(outer.state_file("claude"), "json"), ("plugins", name, "digest"))
            if isinstance(digest, str) and digest != installed.digest:
                yield Switch(kind="plugin", setting="main", name=work_tree.main)


def _limit(builder: Builder) -> str:
    settings = builder.paths.settings
    if older(builder.cli_version, _LOOKS_UPWARDS):
        return f"a version before {_LOOKS_UPWARDS} may not look upwards; upgrade claude"
    if settings.work_tree and settings.work_tree.main != settings.project:
        return "there it takes the plugins of the top of the repository's main work tree"
    return outside_repository(builder)


def _is_for_model_only(fields: Mapping[str, Any]) -> bool:
    return not truth(fields.get("user-invocable", True))


def _switch(written: Written) -> Any:
    """2.1.157 does not know `yes`."""
    return True if truth(written.value) and written.value != "true" else written.value


def _invocable(written: Written) -> Any:
    """Any value but true hides the skill from the user."""
    if written.value in (None, ""):
        return REMOVE
    if truth(written.value):
        return _switch(written)
    if truth(written.fields.get("disable-model-invocation")):
        raise Withheld('offers it to no one: "user-invocable" is off and "disable-model-invocation" is on')
    return written.value


HARNESS = Harness(
    name="claude",
    executable="claude",
    package="@anthropic-ai/claude-code",
    minimum="2.1.157",
    variables=("CLAUDE_CONFIG_DIR",),
    lay_out=lay_out,
    unmanaged=unmanaged,
    root=_root,
    data=_data,
    takes=lambda route: {
        "command": Takes(MARKDOWN_COMMANDS, "commands", expands=CLAUDE_VARIABLES, among_skills=True),
        "agent": Takes(MARKDOWN_AGENTS, "agents", expands=CLAUDE_VARIABLES),
        "hooks": Takes(("claude",), "hooks"),
    },
    manifests=(MANIFEST,),
    switched_off=switched_off,
    switch_advice={
        "plugins": "claude loads your own {name} in its place; "
        "run `claude plugin uninstall {quoted}`, or remove ours from claude",
        "main": "claude loads the version that {name} has in its place; give the two the same",
        "syntax": "claude ignores {file}, which has a comment or a trailing comma; take that out",
    },
    skills_folder=_skills,
    ownership=OwnershipPolicy(
        sticky=True,
        marker=MANIFEST,
        marker_meaning=_meaning,
        intruders=("SKILL.md",),
        guarded=("plugin.json",),
        among_skills=True,
    ),
    itemised=True,
    skill_rules=SkillRules(
        name=lambda name: "" if re.search(r"[\s:]", name) else name,  # neither can be typed as a command
        folder_key=lambda folder: re.sub(r"[^A-Za-z0-9_-]", lambda c: "-" * utf16_length(c[0]), folder),
        keys={"disable-model-invocation": _switch, "user-invocable": _invocable},
        # It ends the front matter at any `---`, and needs the further lines of a value indented.
        misreads=re.compile(f"---|{UNINDENTED_LINE}"),
        cuts_description=4096,
        condition=lambda fields: (
            'once a file in its "paths" is used' if fields.get("paths") and _is_for_model_only(fields) else ""
        ),
    ),
    skills=Namespace(lambda look, ours: (), among_plugins=False),
    tool_names="mcp__plugin_{plugin}_{server}__",
    project=ProjectRoute(files=(PROJECT_SETTINGS,), limit=_limit, rival_plugins=_rival_plugins),
)
