"""A harness's answer, set against what was installed for it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from controller.bundles.skills import unloaded_skills
from controller.oracles import Loaded, Server, Skill
from reconcilers.draft import Staged
from store.bundle import Bundle, RemoteServer, Skipped
from store.installation import Installation
from store.state import AgentState

State = Literal["loaded", "connected", "skipped", "unknown", "missing", "failed"]


@dataclass(frozen=True)
class Part:
    """A skill or a server."""

    name: str
    installed_as: str | None
    state: State
    reason: str = ""

    @property
    def gap(self) -> bool:
        return self.state in ("missing", "failed")


@dataclass(frozen=True)
class PluginCheck:
    name: str
    version: str
    problem: str | None = None  # why the wanted revision is not installed at all
    skills: list[Part] = field(default_factory=list)
    servers: list[Part] = field(default_factory=list)

    @property
    def gaps(self) -> int:
        return bool(self.problem) + sum(part.gap for part in (*self.skills, *self.servers))


def compare(state: AgentState, harness: str, loaded: Loaded, staged: Staged) -> Iterator[PluginCheck]:
    history = state.harness(harness)
    for name, bundle in state.bundles.items():
        installation = history.installed.get(name)
        if installation and installation.digest == bundle.digest:
            plugin = _Plugin(state, bundle, installation, loaded)
            unloaded = list(unloaded_skills(bundle, staged, harness))
            yield PluginCheck(name, bundle.version, None, [*plugin.skills(unloaded)], [*plugin.servers()])
        else:
            reasons = (
                [skip.reason for skip in history.status.skipped if skip.name == name]
                if history.status
                else []
            )
            found = "another revision is installed" if installation else "not installed"
            why = reasons[0] if reasons else f"run `plugkeep start {state.name}`"
            yield PluginCheck(name, bundle.version, f"{found}: {why}")


class _Plugin:
    def __init__(self, state: AgentState, bundle: Bundle, installation: Installation, loaded: Loaded) -> None:
        assert state.settings
        self._bundle = bundle
        self._installation = installation
        self._loaded = loaded
        self._wanted = state.bundles.values()
        # Some harnesses read another's folder too, and may show the copy there in place of their own.
        copies = filter(None, (history.installed.get(bundle.name) for history in state.harnesses.values()))
        paths = [Path(state.settings.home, folder.path) for copy in copies for folder in copy.folders]
        self._folders = [os.path.realpath(path) for path in paths]
        self._labels = {bundle.name, *(path.name for path in paths)}

    def skills(self, unloaded: list[Skipped]) -> Iterator[Part]:
        skipped = self._skipped("skill")
        excuses = {each.name: each.reason for each in unloaded}
        yield from skipped.values()
        for name in (skill.name for skill in self._bundle.skills if skill.name not in skipped):
            installed = self._installation.skills.get(name, name)
            namesakes = [
                each for each in self._loaded.skills if each.bare_name == installed.rpartition(":")[2]
            ]
            if any(map(self._has_skill, namesakes)):
                yield Part(name, installed, "loaded")
            elif name in excuses:
                yield Part(name, installed, "skipped", excuses[name])
            else:
                yield _missing(name, installed, shadowed=bool(namesakes))

    def servers(self) -> Iterator[Part]:
        skipped = self._skipped("server")
        yield from skipped.values()
        for name in (name for name in self._bundle.servers if name not in skipped):
            installed = self._installation.servers.get(name, name)
            namesakes = [each for each in self._loaded.servers if each.name == installed]
            server = next(filter(self._has_server, namesakes), None)
            if not self._loaded.servers_known:
                yield Part(name, installed, "unknown", "the harness cannot be asked about servers")
            elif not server and self._loaded.one_per_url and (twin := self._twin(name)):
                yield Part(name, installed, "skipped", f"the harness uses {twin}, which has the same URL")
            elif not server:
                yield _missing(name, installed, shadowed=bool(namesakes))
            elif server.connected is False:
                yield Part(name, installed, "failed", "the harness knows it, but could not connect to it")
            else:
                yield Part(name, installed, "connected" if server.connected else "loaded")

    def _twin(self, name: str) -> str | None:
        """A server that the harness shows, and that has the URL of this one."""
        ours = self._bundle.servers[name]
        if not isinstance(ours, RemoteServer):
            return None
        shown = {(server.plugin, server.name) for server in self._loaded.servers}
        for bundle in self._wanted:
            for other, server in bundle.servers.items():
                if (
                    (bundle.name, other) in shown
                    and isinstance(server, RemoteServer)
                    and server.url == ours.url
                ):
                    return f"{bundle.name}'s {other}"
        return None

    def _skipped(self, kind: str) -> dict[str, Part]:
        return {
            each.name: Part(each.name, None, "skipped", each.reason)
            for each in (*self._bundle.skipped, *self._installation.skipped)
            if each.kind == kind
        }

    def _has_skill(self, skill: Skill) -> bool:
        if skill.path:
            return any(map(Path(os.path.realpath(skill.path)).is_relative_to, self._folders))
        return skill.plugin in self._labels

    def _has_server(self, server: Server) -> bool:
        return server.plugin in self._labels if server.plugin else not server.standalone


def _missing(name: str, installed: str, *, shadowed: bool) -> Part:
    reason = "the harness shows only another of this name" if shadowed else "the harness does not show it"
    return Part(name, installed, "missing", reason)
