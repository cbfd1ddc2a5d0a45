"""One entry of mcp.json. Its first fault, in the order that Scion checks, is the reason it is skipped."""

import ipaddress
import posixpath
import re
from typing import Any
from urllib.parse import urlsplit

from controller.bundles.problems import Invalid, checking, quoted
from controller.bundles.walking.survey import FolderSurvey
from reconcilers.render.builder import PLACEHOLDER
from store.model.bundle import RemoteServer, Server, StdioServer
from store.secrets import seal_within
from store.text import printable
from store.tree import DIRECTORY, Tree

_MODELS: dict[str, type[Server]] = {
    "stdio": StdioServer,
    "streamable-http": RemoteServer,
    "sse": RemoteServer,
}
_CWD_ROOT = re.compile(rf"\./|{PLACEHOLDER.pattern}(?:/|\Z)")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL_BUT_TAB = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@checking("server-type")
def check_server(entry: object, tree: Tree, survey: FolderSurvey) -> Server:
    """`tree` is what will be installed."""
    if not isinstance(entry, dict):
        raise Invalid("not an object")
    likely = "streamable-http" if "url" in entry else "stdio"
    if "type" not in entry:
        raise Invalid(f'missing "type"; add "type": "{likely}"')
    kind = _string(entry, "type")
    if kind not in _MODELS:
        raise Invalid(f'unknown type {quoted(kind)}; use "{likely}"')
    model = _MODELS[kind]
    if unknown := entry.keys() - model.field_names():
        allowed = ", ".join(model.field_names())
        raise Invalid(
            f'field {quoted(min(unknown))} is not allowed for type "{kind}"; it takes {allowed}',
            "server-unknown-field",
        )
    if kind == "stdio":
        with checking("server-command"):
            _check_command(_required(entry, "command"), tree, survey)
        with checking("server-args"):
            _check_args(entry.get("args", []))
        with checking("server-env"):
            _check_env(_strings_by_name(entry, "env"))
        with checking("server-cwd"):
            if "cwd" in entry:
                _check_cwd(_string(entry, "cwd"))
    else:
        with checking("server-url"):
            _check_url(_required(entry, "url"))
        with checking("server-headers"):
            _check_headers(_strings_by_name(entry, "headers"))
    return model.from_dict(entry)


def _string(entry: dict[str, Any], key: str) -> str:
    if not isinstance(value := entry[key], str):
        raise Invalid(f'"{key}" must be a string')
    return value


def _required(entry: dict[str, Any], key: str) -> str:
    if key not in entry:
        raise Invalid(f'missing "{key}"')
    if not (value := _string(entry, key)):
        raise Invalid(f'"{key}" is empty')
    return value


def _strings_by_name(entry: dict[str, Any], key: str) -> dict[str, str]:
    value = entry.get(key, {})
    if not isinstance(value, dict) or not all(isinstance(item, str) for item in value.values()):
        raise Invalid(f'"{key}" must be an object of strings')
    return dict(sorted(value.items()))


def _without_value(name: str) -> str:
    """A name that was typed together with its value, which may be a secret."""
    return re.sub(r"(?s)([=:]).+", r"\1...", name)


def _escapes(relative: str) -> bool:
    return posixpath.normpath(f"./{relative}").partition("/")[0] == ".."


def _check_command(command: str, tree: Tree, survey: FolderSurvey) -> None:
    """A bundled command must be among what will be installed. Its name may have spaces, if there is such a file."""
    path = posixpath.normpath(command)
    if command.startswith("./") and survey.left_out_at(path):
        return  # well-formed; whether it can be launched is checked later
    program = re.match(r"[^\s\0]*", command)
    assert program
    # What follows the program is not shown: it may be a token.
    shown = command if program[0] == command else f"{_without_value(program[0])} ..."
    subject = f'"command" {quoted(seal_within(shown))}'
    if program[0] != command and not (command.startswith("./") and path in tree):
        raise Invalid(f'{subject} must be a single executable token; put its arguments in "args"')
    if not command.startswith("./"):
        if command in (".", "..") or re.search(r"[/\\]", command):
            rooted = re.match(r"\$\{(?:CLAUDE_)?PLUGIN_ROOT\}/(.+)", command)
            fix = (
                f"; placeholders are not expanded here, so write {quoted('./' + rooted[1])}" if rooted else ""
            )
            raise Invalid(f"{subject} must be a bare name or a plugin-relative path starting with ./{fix}")
        return
    if _escapes(command):
        raise Invalid(f"{subject} escapes the plugin root")
    if path == "." or tree.get(path) == DIRECTORY:
        raise Invalid(f"{subject} is not a regular file")
    if path not in tree:
        parent = posixpath.dirname(path)
        doubt = " (or a parent is a symlink)" if parent and parent not in tree else ""
        raise Invalid(f"{subject} not found in the plugin{doubt}; build or add it, or correct the path")


def _check_args(args: object) -> None:
    if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
        raise Invalid('"args" must be an array of strings')
    if any("\0" in arg for arg in args):
        raise Invalid('"args" contains a NUL character')


def _check_env(env: dict[str, str]) -> None:
    for name, value in env.items():
        if name in ("PLUGIN_ROOT", "PLUGIN_DATA"):
            raise Invalid(f'"env" must not set reserved variable {name}; the harness sets it')
        if not re.fullmatch(r"[^=\0]+", name):
            raise Invalid(f'"env" has an invalid variable name {quoted(_without_value(name))}')
        if "\0" in value:
            raise Invalid(f'"env" value for {printable(name)} contains a NUL character')


def _check_cwd(cwd: str) -> None:
    subject = f'"cwd" {quoted(cwd)}'
    if not (root := _CWD_ROOT.match(cwd)):
        relative = "./" + ("" if cwd == "." else cwd)
        fix = f"; write {quoted(relative)}" if re.match(r"\w|\.?\Z", cwd) else ""
        raise Invalid(f"{subject} must start with ./, ${{PLUGIN_ROOT}} or ${{PLUGIN_DATA}}{fix}")
    rest = cwd[root.end() :]
    if PLACEHOLDER.search(rest):
        raise Invalid(f"{subject} has a placeholder after its root")
    if _escapes(rest):
        raise Invalid(f"{subject} escapes its root")
    if "\0" in rest:
        raise Invalid('"cwd" contains a NUL character')


def _check_url(url: str) -> None:
    """No message shows the URL, which may hold a credential."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        raise Invalid('"url" is not a valid URL') from None
    # Parsers disagree about these, so the host that is checked might not be the one that is called.
    if re.search(r"[\x00-\x1f\x7f]|^ ", url) or re.search(r"[\s\\{}]", parts.netloc):
        raise Invalid('"url" is not a valid URL')
    if parts.scheme not in ("http", "https") or not host:
        raise Invalid('"url" must be an absolute http or https URL')
    if "@" in parts.netloc:
        raise Invalid('"url" must not contain user information')
    if "#" in url:
        raise Invalid('"url" must not contain a fragment')
    if parts.scheme == "http" and not _is_loopback(host):
        raise Invalid('"url" must use https unless the host is localhost or a loopback address')


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _check_headers(headers: dict[str, str]) -> None:
    seen: dict[str, str] = {}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise Invalid(f"invalid header name {quoted(_without_value(name))}")
        if _CONTROL_BUT_TAB.search(value):
            raise Invalid(f"invalid value for header {quoted(name)}")
        if (earlier := seen.setdefault(name.lower(), name)) != name:
            raise Invalid(f"header {quoted(name)} duplicates {quoted(earlier)}")
