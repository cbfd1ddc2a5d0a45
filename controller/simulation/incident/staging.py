"""The steps that give the simulated agent what the real one was to have, or had."""

import re
from collections.abc import Collection, Mapping

from controller.simulation.clis import NEWEST
from controller.simulation.incident.aliases import Aliases
from controller.simulation.incident.episodes import Holdings, RecordedEpisode
from controller.simulation.incident.script import Script
from controller.simulation.sandbox import AGENT
from reconcilers.harnesses import NAMES, harness
from store.model.bundle import Scope
from store.model.installation import Installation
from store.store import Store

TEMPLATE = "main"

Editions = dict[str, tuple[str, str]]  # by plugin, a digest and a version


class StagingSteps:
    """It remembers what its steps have set, and writes one only for a change."""

    def __init__(self, script: Script, aliases: Aliases, large: Collection[str]) -> None:
        """The bundles with a digest in `large` are made so."""
        self._script, self._aliases, self._large = script, aliases, large
        self._listed: list[str] | None = None
        self._bundles: dict[str, tuple[str, ...]] = {}
        self._versions: dict[str, str] = {}
        self._digests: dict[str, str] = {}  # each simulated bundle's, to that of the real one
        self._attempted: object = None
        self._forget()

    def _forget(self) -> None:
        self._on = False
        self._staged: list[tuple[str, tuple[str, str]]] | None = None
        self._options: dict[str, str] = {}
        self._scopes: dict[str, Scope] = {}
        self._unadopted: dict[
            str, dict[str, str]
        ] = {}  # by harness, the digests of what a lost store installed

    def want(self, episode: RecordedEpisode, harnesses: Collection[str]) -> None:
        bundles = episode.revision.wanted if episode.revision else {}
        editions = {name: (bundle.digest, bundle.version) for name, bundle in bundles.items()}
        # Another store's plugins are left alone unless they are wanted, or we are told to replace them.
        unwanted = {name for each in self._unadopted.values() for name in each} - editions.keys()
        self._provision(editions, episode, harnesses, replace=bool(unwanted))
        for name in bundles:
            scope = episode.revision.scopes.get(name, Scope()) if episode.revision else Scope()
            is_general = all(map(scope.covers, harnesses))
            self._scope(name, scope.replace(harnesses=None) if is_general else scope)
        self._flag(episode.enabled)

    def started(self) -> None:
        """A start has adopted what it was going to."""
        self._unadopted = {}

    def cli_version(self, name: str, version: str | None) -> None:
        description, old = harness(name), self._versions.get(name, NEWEST)
        found = re.match(r"[0-9]{1,9}(\.[0-9]{1,9}){2}(-[a-z]{1,9}[0-9.]{0,20}$)?", version or "")
        if found and found[0] != old:
            # A start with nothing else to do does not run the CLI, and would not notice another route.
            packaged = description.package and description.route(found[0]) != description.route(old)
            self._script.step(
                "cli", description.executable, "version", found[0], *["packaged"] * bool(packaged)
            )
            self._versions[name] = found[0]

    def catch_up(self, episode: RecordedEpisode, homes: Mapping[str, Holdings]) -> None:
        """If the simulated home has other installs than the log says, begin anew with those.

        That is so at the beginning of a part, after another installer's work, and after a gap.
        """
        planned = [name for name, run in episode.runs.items() if run.circumstances]
        logged = {name: self._outline(each, name in planned) for name, each in homes.items()}
        with Store(self._script.play.sandbox.store, "existing") as store:
            state = store.agent(AGENT)
        simulated = {
            name: self._simulated(name, Holdings.of(state.harness(name)), name in planned) for name in homes
        }
        attempted, self._attempted = self._attempted, None if logged == simulated else logged
        if logged in (simulated, attempted):
            return
        self._script.heading(f"What the home had at event {episode.logged.seq}")
        if state.settings:
            self._script.step("lose", "home", "store")
            self._forget()
        for name, holdings in homes.items():
            self.cli_version(name, holdings.cli_version)
        copies = {name: holdings.copies for name, holdings in homes.items()}
        adopted = {name: {p: c for p, c in copies[name].items() if c.adopted} for name in planned}
        if self._install(adopted, episode):
            self._script.step("lose", "store")
            self._forget()
            self._unadopted = {name: {p: c.digest for p, c in each.items()} for name, each in adopted.items()}
        ours = {
            name: {plugin: copy for plugin, copy in each.items() if plugin not in adopted.get(name, ())}
            for name, each in copies.items()
        }
        self._install(ours, episode)
        for name, holdings in homes.items():
            if holdings.unfinished:
                intended = {p: c for p, c in (ours[name] | holdings.unfinished).items() if c}
                self._provision(_editions(intended), episode, [name])
                self._script.command("start", crash=("crash", "after", "intent", name))

    def _outline(self, holdings: Holdings, with_adoption: bool) -> dict[str, tuple[str, bool]]:
        return {
            self._aliases.plugin(name): (copy.digest, with_adoption and copy.adopted)
            for name, copy in holdings.copies.items()
        } | {f"{self._aliases.plugin(name)}?": ("", False) for name in holdings.unfinished}

    def _simulated(self, name: str, holdings: Holdings, with_adoption: bool) -> dict[str, tuple[str, bool]]:
        """In the terms of the real one."""
        outline = self._outline(holdings, with_adoption)
        left = self._unadopted.get(name, {})
        return {plugin: (digest, with_adoption) for plugin, digest in left.items()} | {
            plugin: (self._digests.get(digest, ""), adopted) for plugin, (digest, adopted) in outline.items()
        }

    def _install(self, copies: Mapping[str, Mapping[str, Installation]], episode: RecordedEpisode) -> bool:
        """One start for each group of harnesses that have the same. Says whether there was any."""
        groups: dict[tuple[tuple[str, tuple[str, str]], ...], list[str]] = {}
        order = {
            name: place for place, name in enumerate(episode.revision.wanted if episode.revision else ())
        }
        for name, each in copies.items():
            if each:
                editions = sorted(_editions(each).items(), key=lambda item: order.get(item[0], -1))
                groups.setdefault(tuple(editions), []).append(name)
        for group, harnesses in groups.items():
            self._provision(dict(group), episode, harnesses)
            self._script.command("start")
        return bool(groups)

    def _flag(self, on: bool) -> None:
        if on != self._on:
            self._script.command("experiment", "on" if on else "off")
            self._on = on

    def _provision(
        self,
        editions: Editions,
        episode: RecordedEpisode,
        harnesses: Collection[str],
        *,
        replace: bool = False,
    ) -> None:
        options = self._settings(episode, harnesses)
        changed = [
            word for pair in options.items() if pair[1] != self._options.get(pair[0], "") for word in pair
        ]
        if list(editions.items()) == self._staged and not changed:
            return
        if list(editions.items()) != self._staged:
            self._write_template(editions)
            self._flag(self._on or replace or bool(editions or self._staged))
        self._script.command("provision", TEMPLATE, *changed, *["--replace"] * replace)
        self._staged, self._options = list(editions.items()), options
        self._scopes = {name: scope for name, scope in self._scopes.items() if name in editions}
        with Store(self._script.play.sandbox.store, "existing") as store:
            simulated = store.agent(AGENT).bundles
        for name, (digest, _) in editions.items():
            if bundle := simulated.get(self._aliases.plugin(name)):
                self._digests[bundle.digest] = digest

    def _write_template(self, editions: Editions) -> None:
        names = list(map(self._aliases.plugin, editions))
        if names != self._listed:
            self._script.step("template", TEMPLATE, *names)
            self._listed = names
        for alias, (name, (digest, version)) in zip(names, editions.items(), strict=True):
            words = self._aliases.bundle(name, digest, version) + ("--large",) * (digest in self._large)
            if words != self._bundles.get(name, (alias, "1.0.0")):  # which is what `template` gives it
                self._script.step("bundle", *words)
                self._bundles[name] = words

    def _settings(self, episode: RecordedEpisode, harnesses: Collection[str]) -> dict[str, str]:
        settings, number = episode.settings, self._aliases.number
        # In a mounted home the CLI's version is unknown, unless Scion's hook tells it. Then ours must be asked.
        has_mount = settings.mount and (
            not settings.co_managed or any(harness(h).installer for h in harnesses)
        )
        return {
            "--harness": ",".join(harnesses),
            "--mount": f"/mount-{number('mount', settings.mount)}" if has_mount else "",
            "--skills-dir": f"skills-{number('skills', settings.skills_dir)}" if settings.skills_dir else "",
        }

    def _scope(self, name: str, scope: Scope) -> None:
        if scope != self._scopes.get(name, Scope()):
            covered = [each for each in NAMES if each in (scope.harnesses or ())]
            is_on = scope.enabled and (covered or scope.harnesses is None)
            off = [each for each in NAMES if each in scope.disabled_in] if is_on else ["all"]
            words = [word for each in off for word in ("--off", each)]
            self._script.step("scope", self._aliases.plugin(name), *covered, *words)
            self._scopes[name] = scope


def _editions(copies: Mapping[str, Installation]) -> Editions:
    return {name: (copy.digest, copy.version) for name, copy in copies.items()}
