"""A remote server's URL and headers. No launcher stands between them and the harness, which fills in variables."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from reconcilers.render.builder import Builder
from reconcilers.render.references import Pieces, Reference, pieces
from store.model.bundle import RemoteServer


class Expansion(NamedTuple):
    """What a harness does to the text of a URL or a header."""

    expands: re.Pattern[str] | None = None  # text that it would not send as written
    escape: Callable[[str], str] = str  # makes it send such text in a header as written
    # How it is told to fill in a variable, with NAME for the name. Empty if it cannot be.
    reference: str = "${NAME}"
    defaults: bool = False  # it also takes ${NAME:-default}
    in_url: bool = True


class Unfit(Exception):
    """The harness cannot be given this server. Shown after the harness's name."""


def fit_remote_servers(builder: Builder, expansion: Expansion) -> None:
    """Add the user's headers, and spell each variable as the harness does."""
    for name, server in remote_servers(builder):
        try:
            url, headers = url_of(builder, server, expansion.in_url), headers_of(builder, name)
            for text in (url, *headers.values(), *(pieces(key, ()) for key in headers)):
                _require_inert(expansion, text)
            fitted = {
                "url": _spelt(url, expansion, str),
                "headers": {
                    key: _spelt(value, expansion, expansion.escape) for key, value in headers.items()
                },
            }
        except Unfit as reason:
            builder.skip_server(name, f"{builder.harness} {reason}")
        else:
            builder.servers[name] = server.replace(**fitted)


def remote_servers(builder: Builder) -> Iterator[tuple[str, RemoteServer]]:
    """Any of them may be skipped on the way."""
    return ((name, each) for name, each in list(builder.servers.items()) if isinstance(each, RemoteServer))


def url_of(builder: Builder, server: RemoteServer, expanded: bool) -> Pieces:
    """Where a URL is not `expanded`, a variable's default takes its place."""
    url = pieces(server.url, builder.referable)
    for index, piece in enumerate(url):
        if isinstance(piece, Reference) and not expanded:
            if piece.default is None:
                raise Unfit(f"cannot fill in ${piece.name} in a url")
            problem = f"cannot fill in ${piece.name} in a url, and uses its default"
            builder.warn(f"{builder.harness} {problem}", f"the harness {problem}")
            url[index] = piece.default
    return url


def headers_of(builder: Builder, name: str) -> dict[str, Pieces]:
    """The bundle's, then the user's."""
    server = builder.servers[name]
    assert isinstance(server, RemoteServer)
    own = {key: pieces(value, builder.referable) for key, value in server.headers.items()}
    return own | {key: pieces(value, None) for key, value in builder.bundle.headers.get(name, {}).items()}


def _require_inert(expansion: Expansion, text: Pieces) -> None:
    """Also where an empty variable, or its default, would join two pieces."""
    empty = "".join(each for each in text if isinstance(each, str))
    defaults = "".join(each if isinstance(each, str) else each.default or "" for each in text)
    if expansion.expands and any(map(expansion.expands.search, (empty, defaults))):
        raise Unfit("would expand text in its url or headers")


def _spelt(text: Pieces, expansion: Expansion, escape: Callable[[str], str]) -> str:
    def spell(reference: Reference) -> str:
        if not expansion.reference:
            raise Unfit(f"cannot fill in ${reference.name} in a url or header")
        default = f":-{reference.default}" if expansion.defaults and reference.default is not None else ""
        return expansion.reference.replace("NAME", reference.name + default)

    return "".join(escape(piece) if isinstance(piece, str) else spell(piece) for piece in text)
