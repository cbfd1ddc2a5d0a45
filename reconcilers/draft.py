"""A bundle's working copy, which a description turns into what its harness loads."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any, Protocol

from reconcilers.site import Site
from store.bundle import MCP_SCHEMA, Bundle, Server, Skipped, StdioServer
from store.text import printable
from store.tree import DIRECTORY, Node, Tree, parents, sha256, without

PLACEHOLDER = re.compile(r"\$\{PLUGIN_(ROOT|DATA)\}")
_UNDER_ROOT = re.compile(r"\$\{PLUGIN_ROOT\}/([^\s:;,\"']*)")


class Staged(Protocol):
    def tree(self, address: str) -> Tree: ...

    def read(self, sha: str) -> bytes: ...


def json_bytes(value: Any) -> bytes:
    return f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".encode()


def expandable(server: StdioServer) -> Iterator[str]:
    """The texts in which the two placeholders count."""
    yield from (*server.args, *server.env.values(), server.cwd or "")


class Draft:
    """Starts as the bundle's clean tree. Whatever is left out is also reported."""

    def __init__(
        self,
        bundle: Bundle,
        staged: Staged,
        *,
        harness: str,
        site: Site,
        server_names: dict[str, str],
        skill_names: dict[str, str],
        route: str = "",
        cli_version: str | None = None,
    ) -> None:
        self.bundle = bundle
        self.name = bundle.name
        self.harness = harness
        self.site = site
        self.route = route
        self.cli_version = cli_version
        self.pristine = staged.tree(bundle.digest)
        self.tree = dict(staged.tree(bundle.clean))
        self.servers: dict[str, Server] = dict(bundle.servers)  # by the bundle's names
        self.server_names = dict(server_names)
        self.skill_names = dict(skill_names)
        self.generated: dict[str, bytes] = {}  # by hash
        self.skipped: list[Skipped] = []
        self.warnings: list[str] = []
        self._staged = staged

    def read(self, path: str) -> bytes:
        """A manifest, a SKILL.md, or something `put` here."""
        sha = self.tree[path].sha256
        return self.generated[sha] if sha in self.generated else self._staged.read(sha)

    def put(self, path: str, content: bytes, *, executable: bool = False) -> None:
        sha = sha256(content)
        self.generated[sha] = content
        if self.tree.get(path) == DIRECTORY:
            self.tree = without(self.tree, path)
        self.tree |= dict.fromkeys(parents(path), DIRECTORY) | {path: Node(sha, executable)}

    def warn(self, message: str) -> None:
        self.warnings.append(printable(f"agent plugin {self.name}: {message}"))

    def leave_out(self, *paths: str, message: str = "ignored {harness}-specific {path} in bundle") -> None:
        """Leave out what the harness would load unchecked, and any server that needs it."""
        unwanted = {path.casefold() for path in paths}  # a file system may not tell case apart
        for path in sorted(path for path in self.tree if path.casefold() in unwanted):
            if path not in self.tree:
                continue
            self.warn(message.format(harness=self.harness, path=path))
            for name, server in list(self.servers.items()):
                if any(used == path or used.startswith(f"{path}/") for used in self._paths_used(server)):
                    self.skip_server(name, f"it uses {path}, which is not installed for {self.harness}")
            self.tree = without(self.tree, path)

    def mention_unused(self, *paths: str) -> None:
        """Say which parts for other harnesses are installed but will not load."""
        if shipped := [path for path in paths if path in self.tree]:
            self.warn(f"{self.harness} does not load {', '.join(shipped)}")

    def skip_server(self, name: str, reason: str, *, quietly: bool = False) -> None:
        del self.servers[name]
        self.skipped.append(Skipped(kind="server", name=name, reason=printable(reason)))
        if not quietly:
            self.warn(f"mcp server {name} skipped for {self.harness}: {reason}")

    def write_mcp_json(self) -> None:
        """For a harness that reads mcp.json itself: bring it in line with `servers`, if they were changed."""
        servers = {self.server_names[name]: server for name, server in self.servers.items()}
        for name in self.servers:
            if self.server_names[name] != name:
                self.warn(
                    f"mcp server {name} is installed as {self.server_names[name]}, "
                    f"because an earlier plugin has that name and {self.harness} would start only one"
                )
        if servers != self.bundle.servers:
            entries = {name: server.model_dump(exclude_defaults=True) for name, server in servers.items()}
            self.put("mcp.json", json_bytes({"$schema": MCP_SCHEMA, "mcpServers": entries}))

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
