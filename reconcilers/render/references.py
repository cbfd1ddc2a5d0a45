"""`${NAME}` and `${NAME:-default}` in a server's text. Only a name that was asked for counts; the rest is text."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from store.model.bundle import RemoteServer, Server

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-((?:\$\{\w+\}|[^}])*+))?\}")


class Reference(NamedTuple):
    name: str
    default: str | None = None


Pieces = list[str | Reference]


def pieces(text: str, names: Collection[str] | None) -> Pieces:
    """The text, split at each reference to one of `names`. None stands for every name."""
    found: Pieces = []
    end = 0
    for match in _REFERENCE.finditer(text):
        if names is None or match[1] in names:
            found += text[end : match.start()], Reference(match[1], match[2])
            end = match.end()
    return [piece for piece in (*found, text[end:]) if piece]


def references(text: str, names: Collection[str] | None) -> list[Reference]:
    return [piece for piece in pieces(text, names) if isinstance(piece, Reference)]


def server_references(server: Server, names: Collection[str]) -> Iterator[Reference]:
    if isinstance(server, RemoteServer):
        texts = [server.url, *server.headers.values()]
    else:
        texts = [*server.args, *server.env.values()]
    return (reference for text in texts for reference in references(text, names))


def with_defaults(server: Server, names: Collection[str]) -> Server:
    """As if none of `names` were set."""

    def fill(text: str) -> str:
        return "".join(each if isinstance(each, str) else each.default or "" for each in pieces(text, names))

    def filled(table: dict[str, str]) -> dict[str, str]:
        return {key: fill(value) for key, value in table.items()}

    if isinstance(server, RemoteServer):
        return server.replace(url=fill(server.url), headers=filled(server.headers))
    return server.replace(args=tuple(map(fill, server.args)), env=filled(server.env))
