"""codex reads Agent Plugins itself, from its cache, once config.toml enables them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from reconcilers.config.entries import dig
from reconcilers.fs.paths import MARKETPLACE, PLUGINS, PROJECT, HomePaths
from reconcilers.render.builder import Builder, json_bytes
from reconcilers.render.components import ServerTable, servers_of_plugin, servers_ref
from reconcilers.render.launcher import Native, add_launcher, from_home
from reconcilers.render.native_parts import Takes
from reconcilers.render.references import Pieces, Reference
from reconcilers.render.remote import Unfit, headers_of, remote_servers, url_of
from reconcilers.render.spec import (
    Folder,
    Harness,
    Layout,
    Look,
    Namespace,
    ProjectRoute,
    Trust,
    keys,
    outside_repository,
)
from reconcilers.render.switches import items, parts
from reconcilers.skills.rules import (
    HIDDEN,
    INDENTED_FENCE,
    REMOVE,
    Refused,
    SkillRules,
    Written,
    in_words,
    short,
)
from store.model.bundle import Bundle, StdioServer
from store.model.installation import Entry, Installation
from store.model.observation import Switch
from store.secrets import sealed
from store.text import some_of
from store.tree import sha256

CATALOGUE = f"{PLUGINS}/.agents/plugins/marketplace.json"
PROJECT_CONFIG = f"{PROJECT}/.codex/config.toml"
_APPROVAL = "codex runs its hooks once you have approved them in /hooks, and asks again after each update"
SKILL_LIMIT = 8000  # bytes of a plugin's SKILL.md that reach the model, in every version tested


def lay_out(builder: Builder) -> Layout:
    name, paths, digest = builder.name, builder.paths, builder.bundle.digest
    remote = _with_keys(builder)
    builder.write_mcp_json()
    builder.skip_sse_servers()
    if long := [skill.name for skill in builder.bundle.skills if skill.size > SKILL_LIMIT]:
        builder.note(f"codex gives the model only the first {SKILL_LIMIT} bytes of skill(s): {some_of(long)}")
    builder.mention_unused(".mcp.json", "agents", "commands", "hooks", "com.github.copilot")
    _name_hooks(builder)

    cache, _, version = builder.root.rpartition("/")
    config, key = _table(paths).file, f"{name}@{paths.marketplace}"
    root, data = paths.visible(builder.root), builder.data
    launched = _passing_variables(builder, root, paths.visible(data)) if builder.passed else {}
    declared = launched | remote
    cached = Folder(cache, builder.tree, inner=version, also=(digest,), takeover="identical")
    enabling = [_switch(config, key, on=True), *_table(paths).entries(builder, declared)]
    native_ref = {"key": key, "installed_path": root, **servers_ref(declared)}
    if builder.in_project:
        others = [_switch(config, f"{name}@{outer.marketplace}", on=False) for outer in paths.outer]
        return Layout([cached], native_ref, [*others, *enabling], data if launched else None)
    listing = {"name": name, "source": {"source": "local", "path": f"./bundles/{name}"}}
    marketplace = {"source_type": "local", "source": paths.visible(PLUGINS)}
    return Layout(
        # One step moves both: codex recopies over its cache when the source has another version.
        folders=[
            cached,
            Folder(f"{PLUGINS}/bundles/{name}", builder.pristine, role="source", takeover="always"),
        ],
        entries=[
            Entry(file=f"{PLUGINS}/bundles/.{name}.digest", format="text", value=f"{digest}\n"),
            Entry(file=CATALOGUE, format="json", path=("name",), value=MARKETPLACE),
            Entry(
                file=CATALOGUE, format="json", path=("plugins",), kind="item", match=("name",), value=listing
            ),
            Entry(file=config, format="toml", path=("marketplaces", MARKETPLACE), value=marketplace),
            *enabling,
        ],
        native_ref=native_ref,
        data=data if launched else None,
    )


def _switch(config: str, key: str, *, on: bool) -> Entry:
    return Entry(file=config, format="toml", path=("plugins", key, "enabled"), value=on)


def _passing_variables(builder: Builder, root: str, data: str) -> dict[str, Native]:
    """A plugin's server gets no host variable. One in config.toml can, and replaces the plugin's of that name."""

    def launching(name: str) -> Native:
        if builder.in_project:
            command, *args = from_home(f"{builder.root}/{add_launcher(builder, name, root=root, data=data)}")
            return {"command": command, "args": args}
        env = {"PLUGIN_ROOT": root, "PLUGIN_DATA": data}
        return {"command": f"{root}/{add_launcher(builder, name)}", "env": env}

    return {
        builder.server_names[name]: launching(name) | {"env_vars": builder.passed}
        for name, server in builder.servers.items()
        if server.type == "stdio"
    }


def _with_keys(builder: Builder) -> dict[str, Native]:
    """Only a server in config.toml can have an Authorization header, or one from a variable."""
    declared = {}
    for name, server in remote_servers(builder):
        try:
            url, headers = (
                "".join(map(str, url_of(builder, server, expanded=False))),
                headers_of(builder, name),
            )
            settings = _header_settings(headers) if server.type != "sse" else {}
        except Unfit as reason:
            builder.skip_server(name, f"codex {reason}")
            continue
        builder.servers[name] = server.replace(url=url)
        entry, literal = {"url": url, **settings}, map(str.lower, settings.get("http_headers", ()))
        if settings.keys() - {"http_headers"} or "authorization" in literal:
            if builder.paths.is_tracked(PROJECT_CONFIG) and sealed(entry) != entry:
                builder.skip_server(name, "it may hold a secret, which would go into a file that git tracks")
            else:
                declared[builder.server_names[name]] = entry
        elif settings:
            builder.servers[name] = server.replace(url=url, headers=settings["http_headers"])
    return declared


def _header_settings(headers: dict[str, Pieces]) -> Native:
    settings: Native = {}
    for header, value in headers.items():
        match value:
            case [] | [str()]:
                settings.setdefault("http_headers", {})[header] = "".join(map(str, value))
            case [Reference(variable)]:
                settings.setdefault("env_http_headers", {})[header] = variable
            case [str(scheme), Reference(variable)] if (
                f"{header}: {scheme}".lower() == "authorization: bearer "
            ):
                settings["bearer_token_env_var"] = variable
            case _:
                raise Unfit(
                    f"fills in only a bearer token or a whole header; put all of {header} in one variable"
                )
    return settings


def _name_hooks(builder: Builder) -> None:
    """It reads an Agent Plugin's hooks only from a file that the manifest names."""
    for path in builder.handed:
        manifest = json.loads(builder.read("plugin.json"))
        extensions, ours = dig(manifest, ("extensions",)), dig(manifest, ("extensions", "com.openai"))
        ours = (ours if isinstance(ours, dict) else {}) | {"hooks": f"./{path}"}
        manifest["extensions"] = (extensions if isinstance(extensions, dict) else {}) | {"com.openai": ours}
        builder.rewrite("plugin.json", json_bytes(manifest))


def _root(builder: Builder) -> str:
    cache = f"{_folder(builder.paths)}/plugins/cache/{builder.paths.marketplace}/{builder.name}"
    return f"{cache}/{_version_folder(builder.bundle.version)}"


def _data(builder: Builder) -> str:
    key = sha256(f"{builder.paths.marketplace}\0{builder.name}".encode())
    return f"{_folder(builder.paths)}/plugins/data/agent-plugins/{key}"


def _plain(server: str) -> str:
    """0.147.0 silently starts no server with another character in its name."""
    return re.sub(r"[^A-Za-z0-9_-]", "-", server)


def _table(paths: HomePaths) -> ServerTable:
    """Where we write."""
    return ServerTable(PROJECT_CONFIG if paths.settings.project else _config(paths), "toml", "mcp_servers")


def _config(paths: HomePaths) -> str:
    return f"{_folder(paths)}/config.toml"


def _folder(paths: HomePaths) -> str:
    return paths.folder("CODEX_HOME", ".codex")


def _version_folder(version: str) -> str:
    """codex's own choice of name. Under any other, it would replace our copy."""
    version = version.strip() or "1.0.0"
    if re.fullmatch(r"[A-Za-z0-9._+-]{1,255}", version) and version not in (".", ".."):
        return version
    return f"agent-plugins-{sha256(version.encode())[:24]}"


def unmanaged(look: Look, ours: set[str]) -> Iterator[str]:
    config = look.registry(_config(look.paths), "toml")
    yield from keys(config.get("plugins")) - {f"{name}@{MARKETPLACE}" for name in ours}


def _servers_in_use(look: Look, ours: set[str]) -> Iterator[str]:
    yield from _table(look.paths).names(look)
    yield from _table(look.paths)._replace(file=_config(look.paths)).names(look)
    for key in unmanaged(look, ours):
        name, _, marketplace = key.rpartition("@")
        cache = f"{_folder(look.paths)}/plugins/cache/{marketplace}/{name}"
        for version in look.names(cache) if re.fullmatch(r"\w[\w.-]*@\w[\w.-]*", key) else ():
            yield from servers_of_plugin(look, f"{cache}/{version}")


def switched_off(look: Look, name: str, installed: Installation) -> Iterator[Switch]:
    for file in dict.fromkeys([_config(look.paths), _table(look.paths).file]):
        yield from _switched_off_in(look, file, name, installed)


def _switched_off_in(look: Look, file: str, name: str, installed: Installation) -> Iterator[Switch]:
    config = look.registry(file, "toml")
    if dig(config, ("features", "plugins")) is False:
        yield Switch(kind="plugin", setting="features.plugins", file=file)
    servers = dig(config, ("plugins", f"{name}@{look.paths.marketplace}", "mcp_servers"))
    yield from parts(
        installed, "server", lambda each: dig(servers, (each, "enabled")) is False, "mcp_servers", file
    )
    rules = [rule for rule in items(dig(config, ("skills", "config"))) if isinstance(rule, dict)]
    root = installed.native_ref.get("installed_path")

    def is_off(skill: str) -> bool:
        selectors = ("name", f"{name}:{skill}"), ("path", f"{root}/skills/{skill}/SKILL.md")
        verdicts = [rule.get("enabled") for rule in rules if any(rule.get(k) == v for k, v in selectors)]
        return verdicts[-1:] == [False]

    yield from parts(installed, "skill", is_off, "skills.config", file)


def _replaces(look: Look, bundle: Bundle, server: str) -> bool:
    """Only one that gets variables has an entry, and codex refuses an entry with both a command and a URL."""
    homes = dig(look.registry(_config(look.paths), "toml"), ("mcp_servers", server))
    return (
        bool(bundle.pass_env)
        and isinstance(bundle.servers.get(server), StdioServer)
        and "command" in keys(homes)
    )


def _is_trusted(look: Look) -> bool:
    """The first word on the folder itself, its work tree or the main one counts. One on a folder above does not."""
    projects = look.registry(_config(look.paths), "toml").get("projects")
    levels = (dig(projects, (folder, "trust_level")) for folder in look.paths.project_and_repository)
    return next((level for level in levels if isinstance(level, str)), None) == "trusted"


def _metadata(written: Written) -> Any:
    """It must be a mapping, in which `short-description` is text."""
    value = written.value
    if value in ("", []) or (value is None and written.source):  # it takes no value, but not `null`
        return REMOVE
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        value = {key: each for item in value for key, each in item.items()}
    elif isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if not isinstance(value, dict | None):
        raise Refused('does not load it unless "metadata" is a mapping')
    if value and isinstance(summary := value.get("short-description"), list | dict):
        return value | {"short-description": in_words(summary)}
    return value


HARNESS = Harness(
    name="codex",
    executable="codex",
    package="@openai/codex",
    minimum="0.147.0",
    variables=("CODEX_HOME",),
    lay_out=lay_out,
    unmanaged=unmanaged,
    root=_root,
    data=_data,
    takes=lambda route: {"hooks": Takes(("codex", "claude"), "hooks", since="0.177.0", note=_APPROVAL)},
    manifests=("plugin.json", "mcp.json"),
    switched_off=switched_off,
    switch_advice={
        "features.plugins": "features.plugins is false in {file}; delete that line, or set it to true"
    },
    claimed=lambda builder, native_ref: _table(builder.paths).as_claimed(lay_out(builder), native_ref),
    servers=Namespace(_servers_in_use, _plain),
    skill_rules=SkillRules(
        name=short,
        needs=frozenset({"description", "yaml"}),
        unseen_folders=HIDDEN,
        keys={"metadata": _metadata},
        misreads=re.compile(INDENTED_FENCE),
    ),
    tool_names="mcp__{server}__",
    project=ProjectRoute(
        files=(PROJECT_CONFIG,),
        trust=Trust(_is_trusted, "run `codex` in {project}, and agree when it asks"),
        since="0.177.0",  # 0.147.0 ignores the plugins in a project's file
        limit=outside_repository,
        replaces=_replaces,
    ),
)
