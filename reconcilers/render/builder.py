"""A bundle's working copy, which a description turns into what its harness loads."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from reconcilers.fs.paths import HomePaths
from reconcilers.render.references import Reference, references, server_references, with_defaults
from store.model.bundle import (
    MCP_SCHEMA,
    Bundle,
    NativePart,
    PartKind,
    RemoteServer,
    Server,
    Skipped,
    StdioServer,
)
from store.model.installation import Lack, Rename
from store.notice import Notice
from store.private_paths import is_private_path
from store.secrets import SEALED
from store.text import printable, some_of
from store.tree import DIRECTORY, Node, Tree, below, made_private, parents, sha256, without

PLACEHOLDER = re.compile(r"\$\{PLUGIN_(ROOT|DATA)\}")
DOLLAR_TEXT = re.compile(r"\$[\w{]")
SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
MAX_TOOL_NAME = 64
_USUAL_TOOL_NAME = 24  # such as `list_pull_request_files`

# Where authors declare servers, for one harness or another.
_SERVER_FILES = (
    *("mcp.json", ".mcp.json", "mcp_config.json", "gemini-extension.json"),
    *(f".{client}-plugin/plugin.json" for client in ("claude", "codex", "cursor")),
)
_NESTED_SKILL = re.compile(r"(?s)skills/[^/]+/.+/SKILL\.md")
_UNDER_ROOT = re.compile(r"\$\{PLUGIN_ROOT\}/([^\s:;,\"']*)")


class Staged(Protocol):
    def tree(self, address: str) -> Tree: ...

    def read(self, sha: str) -> bytes: ...


class Rivals(NamedTuple):
    """What a harness would load in a project beside a plugin, or in its place. See `UsersNames`."""

    skills: tuple[str, ...] = ()
    servers: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()


def json_bytes(value: Any) -> bytes:
    return f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode()


def declared_servers(bundle: Bundle, staged: Staged) -> dict[str, Server]:
    """With the values that the log does not hold."""
    if not has_secrets(bundle):
        return bundle.servers
    entries = json.loads(staged.read(staged.tree(bundle.clean)["mcp.json"].sha256))["mcpServers"]
    return {name: server.from_dict(entries[name]) for name, server in bundle.servers.items()}


def has_secrets(bundle: Bundle) -> bool:
    return bool(re.search(SEALED, repr(bundle.servers)))


def expandable(server: StdioServer) -> Iterator[str]:
    """The texts in which the two placeholders count."""
    yield from (*server.args, *server.env.values(), server.cwd or "")


class Builder:
    """Starts as the bundle's clean tree. Whatever is left out is also reported."""

    def __init__(
        self,
        bundle: Bundle,
        staged: Staged,
        *,
        harness: str,
        paths: HomePaths,
        server_names: dict[str, str],
        skill_names: dict[str, str],
        renamed: Iterable[Rename],
        root: Callable[["Builder"], str],
        data: Callable[["Builder"], str],
        rivals: Rivals,
        route: str = "",
        cli_version: str | None = None,
    ) -> None:
        self.bundle = bundle
        self.name = bundle.name
        self.harness = harness
        self.paths = paths
        self.route = route
        self.rivals = rivals
        self.cli_version = cli_version
        self.root, self.data = root(self), data(self)  # PLUGIN_ROOT and PLUGIN_DATA, from the home
        self._private = has_secrets(bundle)
        clean = staged.tree(bundle.clean)
        # 0.1.0 staged private files like any other.
        exposed = [p for p, node in clean.items() if node.sha256 and not node.private and is_private_path(p)]
        self.tree = made_private(clean, (*exposed, *(_SERVER_FILES if self._private else ())))
        # What the clean tree lacks may have been left out for being private. A skipped skill's text was not.
        whole = staged.tree(bundle.digest)
        left_out = (p for p in whole if p not in self.tree and not p.endswith("/SKILL.md"))
        self.pristine = made_private(
            whole, (*left_out, *(p for p, node in self.tree.items() if node.private))
        )
        self._declared = declared_servers(bundle, staged)
        # The variables that its servers ask for, and that the user agreed to.
        self.referable = set(bundle.requested_env).intersection(bundle.pass_env)
        # By the bundle's names.
        self.servers = {name: self._less_users_values(name, each) for name, each in self._declared.items()}
        self.server_names = dict(server_names)
        self.skill_names = dict(skill_names)
        self.skill_folders = {name: name for name in skill_names}  # where each is now, in skills/
        self._renamed = {(each.kind, each.name): each for each in renamed}
        self.generated: dict[str, bytes] = {}  # by hash
        self.skipped: list[Skipped] = []
        self.handed: dict[str, NativePart] = {}  # the commands, sub-agents and hooks, by where they are now
        self.checked: tuple[str, ...] = ()  # the folders that hold those
        self.lacks: list[Lack] = []
        self.notes: list[str] = []  # steps that are left to the user
        self.warnings: list[str] = []
        self._staged = staged
        if exposed:
            reread = "`plugkeep apply`" if bundle.origin.template else "`plugkeep update`"
            self.warn(f"has private files ({some_of(exposed)}); {reread} takes them out")
        self._withhold_variables()
        self.needs = {name: self._needs(name) for name in self.servers}

    @property
    def in_project(self) -> bool:
        return bool(self.paths.settings.project)

    @property
    def own_folder(self) -> str:
        """A place for the plugin in which no harness looks by itself."""
        return f"{self.paths.plugins}/{self.harness}/{self.name}"

    @property
    def passed(self) -> list[str]:
        """The host variables that have a stdio server to reach."""
        local = any(isinstance(server, StdioServer) for server in self.servers.values())
        return list(filter(SHELL_NAME.fullmatch, self.bundle.pass_env)) if local else []

    @property
    def displaced_skills(self) -> list[str]:
        renames = (self._renamed.get(("skill", skill)) for skill in self.skill_names)
        return [each.name for each in renames if each and each.cause != "spelling"]

    @property
    def is_empty(self) -> bool:
        return not self.skill_names and not self.servers and not self.handed

    @property
    def why_no_hooks(self) -> str:
        if not self.bundle.hooks:
            return "only a plugin that is added with --hooks gets any"
        problem = "they have changed since you agreed" if self.bundle.agreed_hooks else "you have not agreed"
        return f"{problem} to them; update the plugin with --hooks"

    def metadata(self, name: str) -> dict[str, Any]:
        """What every harness's own manifest begins with. `name` is the plugin's, as that harness spells it."""
        fields = {"name": name, "version": self.bundle.version, "description": self.bundle.description}
        return {key: value for key, value in fields.items() if value}

    @property
    def renames(self) -> str:
        """Stands for the names that were changed, on which the files depend. Empty if none was."""
        changed = [
            sorted((name, self.skill_names[name]) for name in self.displaced_skills),
            sorted(pair for pair in self.server_names.items() if pair[0] != pair[1]),
        ]
        return sha256(json.dumps(changed).encode())[:16] if any(changed) else ""

    def read(self, path: str) -> bytes:
        """A manifest, a SKILL.md, or something `put` here."""
        return self.content(self.tree[path].sha256)

    def content(self, sha: str) -> bytes:
        return self.generated[sha] if sha in self.generated else self._staged.read(sha)

    def put(self, path: str, content: bytes, *, executable: bool = False) -> None:
        sha = sha256(content)
        self.generated[sha] = content
        if self.tree.get(path) == DIRECTORY:
            self.tree = without(self.tree, path)
        private = self._private and not path.startswith("skills/")
        self.tree |= dict.fromkeys(parents(path), DIRECTORY) | {path: Node(sha, executable, private)}

    def rewrite(self, path: str, content: bytes) -> None:
        """As `put`, but a file that is there keeps its mode."""
        if not (old := self.tree.get(path, DIRECTORY)).sha256:
            self.put(path, content)
        elif old.sha256 != (sha := sha256(content)):
            self.generated[sha] = content
            self.tree[path] = old._replace(sha256=sha)

    def lack(self, kind: PartKind, names: Sequence[str], reason: str) -> None:
        self.lacks.append(Lack(kind=kind, names=tuple(map(printable, names)), reason=printable(reason)))

    def warn(self, message: str, cause: str = "", parts: Sequence[str] = (), *, minor: bool = False) -> None:
        """Give a `cause` if the message names what differs between harnesses or plugins that share it."""
        text = printable(f"agent plugin {self.name}: {message}")
        self.warnings.append(
            Notice(
                text,
                cause or message,
                plugins=[self.name],
                parts=parts,
                harnesses=[self.harness],
                minor=minor,
            )
        )

    def note(self, message: str) -> None:
        """A warning that asks nothing of the plugin's user."""
        self.warn(message, minor=True)

    def announce_name(self, kind: Literal["skill", "server"], name: str, spelling: str) -> None:
        """If it was renamed. `spelling` is the reason to give when nobody else has the name."""
        if not (rename := self._renamed.get((kind, name))):
            return
        label, verb = ("mcp server", "start") if kind == "server" else (kind, "load")
        only_one = f"that name and {self.harness} would {verb} only one"
        because, cause = {
            "yours": (f"you have {only_one}", "you have that name"),
            "plugin": (f"plugin {rename.holder} has {only_one}", "an earlier plugin has that name"),
            "spelling": (spelling, "the harness needs another spelling"),
        }[rename.cause]
        message = f"{label} {name} is installed as {rename.to}, because {because}"
        parts = [f"{kind} {name} as {rename.to}"]
        self.warn(message, f"renamed, because {cause}", parts, minor=rename.cause == "spelling")

    def leave_out(self, *paths: str, message: str = "ignored {harness}-specific {path} in bundle") -> None:
        """Leave out what the harness would load unchecked, and any server that needs it."""
        unwanted = {path.casefold() for path in paths}  # a file system may not tell case apart
        for path in sorted(path for path in self.tree if path.casefold() in unwanted):
            if path not in self.tree or path in self.checked:
                continue
            if any(folder.startswith(f"{path}/") for folder in self.checked):
                inside = (f"{path}/{name}" for name in below(self.tree, path) if "/" not in name)
                self.leave_out(*inside, message=message)
                continue
            if not self._holds_parts(path):
                # The harness gets a manifest of ours instead, and an ignore file holds no part.
                harmless = path.endswith("ignore") or any(
                    f"{each}/".startswith(f"{path}/") for each in _SERVER_FILES
                )
                text = message.format(harness=self.harness, path=path)
                self.warn(
                    text, "left out, because the harness would load it unchecked", [path], minor=harmless
                )
            for name, server in list(self.servers.items()):
                if any(used == path or used.startswith(f"{path}/") for used in self._paths_used(server)):
                    self.skip_server(name, f"it uses {path}, which is not installed for {self.harness}")
            self.tree = without(self.tree, path)

    def leave_out_nested_skills(self) -> None:
        """For a harness that searches at any depth, and so would load a SKILL.md that nobody has checked."""
        if nested := sorted(filter(_NESTED_SKILL.fullmatch, self.tree)):
            self.note(f"left out {some_of(nested)}, which {self.harness} would load as skills of their own")
            self.tree = without(self.tree, *nested)

    def skip_skill(self, name: str, reason: str) -> None:
        """Its files stay, since another skill may use them."""
        del self.skill_names[name], self.skill_folders[name]
        self.skipped.append(skip := Skipped(kind="skill", name=name, reason=printable(reason)))
        self.warn(f"skill {name} skipped for {self.harness}: {reason}", skip.cause, [skip.part])

    def mention_unused(self, *paths: str) -> None:
        """Say which parts for other harnesses are installed but will not load."""
        if shipped := [path for path in paths if path in self.tree and not self._holds_parts(path)]:
            self.note(f"{self.harness} does not load {', '.join(shipped)}")

    def skip_server(self, name: str, reason: str, *, quietly: bool = False) -> Skipped:
        del self.servers[name]
        self.skipped.append(skip := Skipped(kind="server", name=name, reason=printable(reason)))
        if not quietly:
            self.warn(f"mcp server {name} skipped for {self.harness}: {reason}", skip.cause, [skip.part])
        return skip

    def skip_all(self, reason: str) -> None:
        self.skipped += [Skipped(kind="skill", name=name, reason=reason) for name in self.skill_names]
        self.skipped += [Skipped(kind="server", name=name, reason=reason) for name in self.servers]
        self.skill_names, self.skill_folders, self.servers = {}, {}, {}

    def skip_sse_servers(self) -> None:
        if sse := [name for name, server in self.servers.items() if server.type == "sse"]:
            skips = [
                self.skip_server(name, f"{self.harness} skips sse servers", quietly=True) for name in sse
            ]
            message = f"{self.harness} skips sse server(s): {', '.join(sse)}"
            self.warn(message, skips[0].cause, [skip.part for skip in skips])

    def announce_server_names(self) -> None:
        for name in self.servers:
            self.announce_name("server", name, f"{self.harness} needs a plainer name")

    def mention_long_tool_names(self, pattern: str) -> None:
        """`pattern` is what the harness puts before the name of a server's tool."""
        for name in self.servers:
            prefix = pattern.format(plugin=self.name, server=self.server_names[name])
            if (left := max(0, MAX_TOOL_NAME - len(prefix))) < _USUAL_TOOL_NAME:
                parts = "plugin or the server" if "{plugin}" in pattern else "server"
                self.note(
                    f"{self.harness} puts {prefix} before each tool of mcp server {name}, which leaves {left} "
                    f"of the {MAX_TOOL_NAME} characters that models allow a tool name; give the {parts} a shorter name"
                )

    def write_mcp_json(self) -> None:
        """For a harness that reads mcp.json itself: bring it in line with `servers`, if they were changed."""
        servers = {self.server_names[name]: server for name, server in self.servers.items()}
        self.announce_server_names()
        if servers != self._declared:
            entries = {name: server.to_dict(defaults=False) for name, server in servers.items()}
            self.put("mcp.json", json_bytes({"$schema": MCP_SCHEMA, "mcpServers": entries}))

    def _holds_parts(self, folder: str) -> bool:
        """What the harness lacks of those has been told."""
        return any(
            path.startswith(f"{folder}/") for path in (*self.handed, *(p.path for p in self.bundle.parts))
        )

    def _less_users_values(self, name: str, server: Server) -> Server:
        """The user's header wins over the bundle's, and so does a variable that is passed."""
        if isinstance(server, RemoteServer):
            given = {header.lower() for header in self.bundle.headers.get(name, ())}
            headers = {key: value for key, value in server.headers.items() if key.lower() not in given}
            return server.replace(headers=headers)
        passed = self.bundle.pass_env
        env = {k: v for k, v in server.env.items() if k not in passed or references(v, self.referable)}
        return server.replace(env=env)

    def _withhold_variables(self) -> None:
        """Those that the user has not agreed to are as if they were not set."""
        refused = set(self.bundle.requested_env) - self.referable
        for name, server in list(self.servers.items()) if refused else ():
            if needed := _without_default(server_references(server, refused)):
                options = " ".join(f"--pass-env {each}" for each in needed)
                self.skip_server(name, f"it asks for {', '.join(needed)}; add the plugin with {options}")
            else:
                self.servers[name] = with_defaults(server, refused)

    def _needs(self, name: str) -> tuple[str, ...]:
        server, bundle = self.servers[name], self.bundle
        if isinstance(server, RemoteServer):
            given = [
                each for text in bundle.headers.get(name, {}).values() for each in references(text, None)
            ]
        else:
            given = [Reference(each) for each in bundle.pass_env if each not in self.referable]
        return _without_default([*server_references(server, self.referable), *given])

    def _paths_used(self, server: Server) -> Iterator[str]:
        if not isinstance(server, StdioServer):
            return
        for text in (server.command, server.cwd or ""):
            if text.startswith("./"):
                yield posixpath.normpath(text)
        cwd = (server.cwd or ".").replace("${PLUGIN_ROOT}", ".")
        for text in expandable(server):
            yield from map(posixpath.normpath, _UNDER_ROOT.findall(text))
            relative = posixpath.normpath(posixpath.join(cwd, text))
            if relative in self.tree and ("/" in text or self.tree[relative] != DIRECTORY):
                yield relative


def _without_default(wanted: Iterable[Reference]) -> tuple[str, ...]:
    return tuple(sorted({each.name for each in wanted if each.default is None}))
