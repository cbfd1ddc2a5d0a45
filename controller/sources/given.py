"""A plugin's own options, and how they carry over when the same source is read again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from controller.sources.headers import Headers, host_of, remote_servers
from controller.sources.origins import own_variables, place
from controller.sources.places import Candidate, Taking
from store.model.bundle import Bundle


@dataclass(frozen=True)
class Given:
    """None keeps the earlier value, if the source is the same."""

    pass_env: tuple[str, ...] | None = None
    include: tuple[str, ...] | None = None
    skills: tuple[str, ...] | None = None  # join those that were chosen before; empty takes all
    headers: Headers | None = None
    hooks: bool | None = None

    def share_of(self, candidate: Candidate, candidates: Sequence[Candidate]) -> Self:
        """Each `--include` path goes to the plugins that have it. If none has it, all get it, and loading fails."""
        if not self.include:
            return self
        share = tuple(
            path
            for path in self.include
            if candidate.has(path) or not any(each.has(path) for each in candidates)
        )
        return replace(self, include=share or None)

    def taking(self, old: Bundle | None) -> Taking:
        before = Taking(old.chosen_skills, old.include, own_variables(old)) if old else Taking()
        return Taking(
            () if self.skills == () else tuple(sorted({*before.skills, *(self.skills or ())})),
            before.include if self.include is None else self.include,
            before.pass_env if self.pass_env is None else self.pass_env,
        )

    def not_inherited(self, namesake: Bundle) -> Iterator[str]:
        """Warnings for what was given to a plugin of the same name from another source."""
        options = [
            ("--pass-env", own_variables(namesake), self.pass_env),
            ("--header", [name for each in namesake.headers.values() for name in each], self.headers),
        ]
        for option, names, given in options:
            if names and given is None:
                yield (
                    f'plugin "{namesake.name}" no longer gets {", ".join(names)}, which you gave to the one '
                    f"from {place(namesake.origin)}; repeat {option} if you trust this one too"
                )


def with_agreements(bundle: Bundle, old: Bundle | None, given: Given) -> tuple[Bundle, list[str]]:
    """The bundle with its headers and the hooks agreed to, and warnings. A header never follows to another host."""
    hosts, warnings = _hosts(bundle), []
    headers = {name: each for name, each in (given.headers or {}).items() if name in hosts}
    if old and not headers and given.headers != {}:
        headers = {name: each for name, each in old.headers.items() if hosts.get(name) == _hosts(old)[name]}
        warnings = [
            f'plugin "{bundle.name}": server "{name}" '
            f"{'has moved to another host' if name in hosts else 'is gone'}, so your --header for it is dropped"
            for name in old.headers
            if name not in headers
        ]
    agreed = old.agreed_hooks if old else ""
    if given.hooks is not None:
        agreed = bundle.hooks_fingerprint if given.hooks else ""
    return bundle.replace(headers=headers, agreed_hooks=agreed), warnings


def _hosts(bundle: Bundle) -> dict[str, list[str]]:
    return {name: host_of(server) for name, server in remote_servers(bundle).items()}
