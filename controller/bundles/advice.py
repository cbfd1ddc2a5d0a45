"""Mistakes that leave a server valid, but unlikely to start or unsafe to share."""

import posixpath
import re
from collections.abc import Iterator

from controller.bundles.problems import quoted
from store.bundle import Server, StdioServer
from store.tree import DIRECTORY, Tree

_SECRET_NAME = (
    r"(?i)(?:token|secret|passw(?:or)?d|(?:api|access|private|secret)[_-]?key|authorization|cookie)\Z"
)
_SECRET_VALUE = (
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abps]-|AKIA|AIza)[\w-]{16}|PRIVATE KEY-----"
)
_STAND_IN = r"(?i)\$\{|\$[A-Z_]+\Z|<[\w -]{1,64}>|your|example|change.?me|xxxx|^[~.]?/"


def advice(server: Server, tree: Tree) -> Iterator[str]:
    if isinstance(server, StdioServer):
        yield from _launch_advice(server, tree)
    field, values = ("env", server.env) if isinstance(server, StdioServer) else ("headers", server.headers)
    for name, value in values.items():
        if looks_secret(name, value):
            yield (
                f'{quoted(name)} in "{field}" looks like a secret; '
                "remove it, since mcp.json is copied as it is into the store and every agent's home"
            )


def _launch_advice(server: StdioServer, tree: Tree) -> Iterator[str]:
    command = quoted(server.command)
    if server.command.startswith("./"):
        if not tree[posixpath.normpath(server.command)].executable:
            yield f'"command" {command} is not executable, so it cannot start; run chmod +x on it'
    elif "${" in server.command:
        yield f'"command" {command} is taken literally; name a program, or a ./path in the bundle'
    if server.cwd and not server.cwd.startswith("${PLUGIN_DATA}"):
        folder = posixpath.normpath(server.cwd.replace("${PLUGIN_ROOT}", "."))
        if folder != "." and tree.get(folder) != DIRECTORY:
            yield f'"cwd" {quoted(server.cwd)} is not a directory in the plugin, so it cannot start'


def looks_secret(name: str, value: str) -> bool:
    if len(value) < 8:
        return False
    if re.search(_SECRET_VALUE, value):
        return True
    return bool(re.search(_SECRET_NAME, name)) and not re.search(_STAND_IN, value)
