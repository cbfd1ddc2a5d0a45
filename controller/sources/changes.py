"""What a plugin brings, or how it differs from the version that an agent has."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from controller.bundles.advice import looks_secret
from controller.differences import differences
from store.bundle import Bundle, Origin, Server, StdioServer
from store.text import some_of


@dataclass(frozen=True)
class Change:
    old: Bundle | None
    new: Bundle
    files: dict[str, str]  # each one that differs from the old version: added, changed or removed

    @property
    def needs_consent(self) -> bool:
        """Whether code from a repository is new to the agent, or is to get more of the host's variables."""
        old, new = self.old, self.new
        return bool(new.origin.url) and not (
            old and old.digest == new.digest and set(new.pass_env) <= set(old.pass_env)
        )

    def summary(self) -> Iterator[str]:
        """A heading, then how the files differ."""
        old, new = self.old, self.new
        if old and old.digest == new.digest:
            yield f"{new.name}: unchanged, from {place(new.origin)}"
            return
        versions = dict.fromkeys(bundle.version for bundle in (old, new) if bundle and bundle.version)
        yield f"{new.name} {' -> '.join(versions)}".rstrip() + f" from {place(new.origin)}"
        if old and old.origin != new.origin:
            yield f"  was from {place(old.origin)}"
        for verdict in ("added", "changed", "removed"):
            if paths := [path for path, found in self.files.items() if found == verdict]:
                yield f"  {verdict}: {some_of(paths, 20)}"

    def contents(self) -> Iterator[str]:
        """Every skill, command and URL, marked where it is not as in the old version."""
        new, old = self.new, self.old or self.new
        skills = differences(*({skill.name: True for skill in bundle.skills} for bundle in (old, new)))
        names = dict.fromkeys(skill.name for skill in (*new.skills, *old.skills))
        if names:
            yield f"  skills: {', '.join(_marked(name, skills) for name in names)}"
        servers = differences(old.servers, new.servers)
        for name, server in (old.servers | new.servers).items():
            yield f"  server {_marked(name, servers)}: {_launch(server)}"
            if servers.get(name) == "changed":
                yield f"    was: {_launch(old.servers[name])}"
        if new.pass_env:
            yield f"  its servers get your {', '.join(new.pass_env)}"

    def as_json(self) -> dict[str, Any]:
        def pin(bundle: Bundle) -> dict[str, Any]:
            return bundle.model_dump(mode="json", include={"version", "digest", "origin", "pass_env"})

        before = pin(self.old) if self.old else None
        return {"name": self.new.name, **pin(self.new), "before": before, "files": self.files}


def place(origin: Origin) -> str:
    if not origin.url:
        return origin.path
    details = [origin.path if origin.path != "." else "", origin.ref, f"commit {(origin.commit or '')[:12]}"]
    return f"{origin.url} ({', '.join(filter(None, details))})"


def _marked(name: str, verdicts: Mapping[str, str]) -> str:
    return f"{name} ({verdicts[name]})" if name in verdicts else name


def _launch(server: Server) -> str:
    if not isinstance(server, StdioServer):
        return f"connects to {server.url}" + (f" with {', '.join(server.headers)}" if server.headers else "")
    variables = [
        f"{name}={'***' if looks_secret(name, value) else shlex.quote(value)}"
        for name, value in server.env.items()
    ]
    command = " ".join([*variables, shlex.join([server.command, *server.args])])
    return f"runs {command}" + (f" in {server.cwd}" if server.cwd else "")
