"""The bundle paths that a stdio server's settings name, and how it is likely to use each."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from controller.bundles.documents import is_code
from store.model.bundle import StdioServer

_ROOT = "${PLUGIN_ROOT}"
_UNDER_ROOT = re.compile(r"\$\{PLUGIN_ROOT\}/([^\s:;,\"']+)")
_OPTION = re.compile(r"(?s)(--?[\w.-]+)=(.*)")
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|node(?:js)?|tsx|ts-node|ruby|perl|php|(?:ba|da|z|k)?sh")
_RUNNER = re.compile(r"uv|poetry|pipenv|pdm|bun|deno|go|npx|bunx|java|dotnet")
_RUNS_IN = {("uv", "--directory"), ("poetry", "-C"), ("npm", "--prefix"), ("bun", "--cwd")}
# With its interpreter, an option that takes no separate value and is not itself the program.
_PLAIN_SWITCH = re.compile(
    r"py\S+ -[uBEIOsSq]+|\w*sh -[eux]+|\S+ --(?:(?:no|enable)-[\w-]+"
    r"|experimental-(?!loader)[\w-]+|(?!eval|print|run)[\w-]+=.*)"
)
# With its program, an option whose value is the next argument, and which leaves the working folder alone.
_VALUED_OPTION = re.compile(
    r"py\S+ -[XW]|(?:node(?:js)?|tsx) (?:-r|--(?:require|import|(?:experimental-)?loader|env-file))"
    r"|uv (?:-p|--(?:with|with-requirements|python|extra|project|env-file))"
)
_RUNNER_SWITCH = re.compile(r"-q|--(?:frozen|locked|quiet|isolated|(?:no|allow|unstable)-[\w-]+(?:=.*)?)")
SHELL = re.compile(r"(?:ba|da|z|k)?sh")
_RUNNING_WORDS = {"run", "tsx", "ts-node", "python", "python3", "node", "-y", "-A", "--script", "-jar"}
_READS = re.compile(
    r"(?i)(?:\b|_)(?:conf(?:ig)?|env-file|require|import|jar|project|from|requirements)(?:\b|_)"
)
_WRITES = re.compile(
    r"(?i)(?<![a-z])(?:o|out(?:put|file|dir)?|log(?:s|file)?|cache|te?mp|pid|sock(?:et)?|lock|trace|dump"
    r"|downloads?|exports?|reports?|results?|save|write|dest(?:ination)?)(?![a-z])"
)
_KEEPS = re.compile(
    r"(?i)(?<![a-z])(?:db|database|sqlite3?|duckdb|state|stor(?:e|age)|memory|history|jsonl)(?![a-z])"
)


class Need(NamedTuple):
    field: str
    path: str
    # runs, reads: it cannot work without the file. may read: it might create it, or do without.
    use: Literal["runs", "reads", "may read", "writes"]


def working_folder(server: StdioServer) -> str | None:
    """None if it is not in the bundle."""
    cwd = server.cwd or "."
    return None if cwd.startswith("${PLUGIN_DATA}") else posixpath.normpath(cwd.replace(_ROOT, "."))


def needs(server: StdioServer) -> Iterator[Need]:
    for need in _named(server):
        in_reach = need.use == "runs" or need.path.partition("/")[0] != ".."
        if need.path != "." and in_reach and not re.search(r"\$\{|[*?]", need.path):
            yield need


def _named(server: StdioServer) -> Iterator[Need]:
    cwd = working_folder(server)
    if server.command.startswith("./"):
        yield Need("command", posixpath.normpath(server.command), "runs")
    yield Need("cwd", cwd or ".", "reads")
    if inner := _wrapped(server):
        yield from (need._replace(field="args") for need in _named(inner) if need.use == "runs")
    script = script_position(server)
    for position, (before, arg) in enumerate(zip(("", *server.args), server.args, strict=False)):
        option, text = pair.groups() if (pair := _OPTION.fullmatch(arg)) else (before, arg)
        option = option if option.startswith("-") else ""
        rooted = text.startswith(f"{_ROOT}/")
        if not (path := _path(text, cwd, bare=position == script)):
            yield from (
                Need("args", posixpath.normpath(each), "may read") for each in _UNDER_ROOT.findall(text)
            )
        elif position == script or (is_code(path) and _may_name_script(server, position)):
            yield Need("args", path, "runs")
        elif rooted and (server.command, option) in _RUNS_IN:
            yield Need("args", path, "reads")
        elif _WRITES.search(option) or (_WRITES.search(path) and not is_code(path)):
            yield Need("args", path, "writes")
        else:
            is_input = _READS.search(option) or (
                re.search(r"\.\w{1,8}\Z", path) and not _KEEPS.search(f"{option} {path}")
            )
            yield Need("args", path, "reads" if rooted and is_input else "may read")
    for name, value in server.env.items():
        paths = _UNDER_ROOT.findall(value) or filter(None, [_path(value, cwd, bare=False)])
        for path in map(posixpath.normpath, paths):
            yield Need("env", path, "writes" if _WRITES.search(f"{name} {path}") else "may read")


def _path(text: str, cwd: str | None, *, bare: bool) -> str | None:
    """A word with no dot or slash is more often a subcommand, so it counts only if `bare`."""
    if text.startswith(f"{_ROOT}/"):
        return posixpath.normpath(f".{text.removeprefix(_ROOT)}")
    if cwd and re.match(r"[\w.][^:$@]*\Z", text) and (bare or re.search(r"[./]", text)):
        return posixpath.normpath(posixpath.join(cwd, text))
    return None


def _wrapped(server: StdioServer) -> StdioServer | None:
    """The one plain command of `sh -c`. Anything longer might build or fetch its own script."""
    if not (SHELL.fullmatch(server.command) and server.args[:1] == ("-c",) and server.args[1:]):
        return None
    if re.search(r"[;&|<>`$\n]", server.args[1].replace(_ROOT, "")):
        return None
    try:
        command, *args = shlex.split(server.args[1].removeprefix("exec "))
    except ValueError:
        return None
    return server.replace(command=command.replace(_ROOT, "."), args=tuple(args))


def _without_option_values(server: StdioServer) -> Iterator[tuple[int, str]]:
    """The arguments and their positions, less the options known to take a value, and those values."""
    args = enumerate(server.args)
    for position, arg in args:
        stays = (server.command, arg) in _RUNS_IN and server.args[position + 1 : position + 2] == (_ROOT,)
        if _VALUED_OPTION.fullmatch(f"{server.command} {arg}") or (stays and working_folder(server) == "."):
            next(args, None)
        else:
            yield position, arg


def script_position(server: StdioServer) -> int | None:
    if not _INTERPRETER.fullmatch(server.command):
        return None
    for position, arg in _without_option_values(server):
        if not arg.startswith("-"):
            return None if arg in ("watch", "inspect") else position
        if not _PLAIN_SWITCH.fullmatch(f"{server.command} {arg}"):
            return None
    return None


def _may_name_script(server: StdioServer, position: int) -> bool:
    """As in `uv run server.py`. An option may change the working folder, and a package may be named like a script."""
    words, arg = dict(_without_option_values(server)), server.args[position]
    if not _RUNNER.fullmatch(server.command) or arg.startswith("-") or position not in words:
        return False
    earlier = [word for at, word in words.items() if at < position and not _RUNNER_SWITCH.fullmatch(word)]
    if not set(earlier) <= _RUNNING_WORDS:
        return False
    names_package = server.command in ("npx", "bunx") and set(earlier) <= {"-y"}
    return arg.startswith((_ROOT, "./")) or not names_package
