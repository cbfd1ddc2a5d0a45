"""Writing an agent's history as a scenario.

The steps come from the log's inputs, and the `expect` lines from its decisions and results. Each line is tried in a
sandbox as it is written. That tells what the next step has to do, and which lines can only be comments.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from click import Command

from controller.agents.moments import stamp
from controller.history.drift import drift_of
from controller.maintenance.exporting import require_free, written_atomically
from controller.simulation.expectations import LISTS, plan_in_words
from controller.simulation.incident.aliases import Aliases
from controller.simulation.incident.damage import Damage, bundle_path, user_changes
from controller.simulation.incident.episodes import Holdings, RecordedEpisode, Run, read_episodes
from controller.simulation.incident.script import Script, new_script
from controller.simulation.incident.staging import StagingSteps
from controller.simulation.scenario import MAX_BYTES
from reconcilers.budget import DEFAULT_BUDGET
from reconcilers.harnesses import NAMES, harness
from store.errors import PlugkeepError
from store.model.events import Forgotten, Provisioned, TemplatesObserved
from store.model.observation import Observation
from store.release import RELEASE
from store.store import Store

_DRIFT_KINDS = {"unloaded": "not-loaded"}


@dataclass
class ExportedScenario:
    starts: int = 0
    reproduced: int = 0  # the starts of which every plan and result was
    gaps: int = 0  # the comments that say what was not


def export_scenario(
    program: Command, store: Store, agent: str, path: Path, since: int, until: int, *, force: bool = False
) -> ExportedScenario:
    """The events after `since`, up to `until`. `program` is the `plugkeep` command."""
    require_free(store, path, force)
    episodes = read_episodes(store, agent, since, until)
    if not episodes:
        raise PlugkeepError(f"{agent} had no history yet at that moment")
    with new_script(program) as script:
        exported = _Telling(script, store, episodes).tell()
    while script.is_tainted:
        with new_script(program) as again:
            again.repeat(script)
        script = again
    exported.gaps = script.gaps
    data = "".join(f"{line}\n" for line in script.lines).encode()
    if len(data) > MAX_BYTES:
        raise PlugkeepError(
            f"the scenario would have more than {MAX_BYTES >> 10} KiB; choose a part with --from and --to"
        )
    if not store.dry_run:
        with written_atomically(path) as file:
            file.write(data)
    return exported


class _Telling:
    def __init__(self, script: Script, store: Store, episodes: Sequence[RecordedEpisode]) -> None:
        self._script, self._episodes = script, episodes
        self._aliases = _aliases(store, episodes)
        self._staging = StagingSteps(script, self._aliases, set(_first_deferred(episodes)))
        self._damage = Damage(script, self._aliases)
        self._exported = ExportedScenario()
        self._noted: set[Hashable] = set()  # what is said only once

    def tell(self) -> ExportedScenario:
        script, changes = self._script, list[RecordedEpisode]()
        script.comment(
            f"ExportedScenario by plugkeep {RELEASE}. Files, skills and servers are made up, under neutral names."
        )
        if any(episode.settings.project for episode in self._episodes):
            script.comment("This was a project's agent. It is simulated as a home's, without folder trust.")
        for episode in self._episodes:
            if episode.homes is None:
                changes.append(episode)  # told once the home is as it was before them
                continue
            is_ours = all(run.circumstances for run in episode.runs.values())
            if is_ours:
                self._staging.catch_up(episode, episode.homes)
            self._tell_changes(changes)
            script.heading(_title(episode))
            self._staging.want(episode, _harnesses(episode))
            for name, run in episode.runs.items():
                given = run.circumstances or run.status
                self._staging.cli_version(name, given.cli_version if given else None)
            if is_ours:
                self._tell_drift(episode, episode.homes)
            if episode.runs:
                self._tell_start(episode)
        self._tell_changes(changes)
        return self._exported

    def _tell_changes(self, changes: list[RecordedEpisode]) -> None:
        for episode in changes:
            self._script.heading(_title(episode))
            event = episode.logged.event
            if isinstance(event, Forgotten):
                self._script.comment("The agent was forgotten.")
            elif isinstance(event, TemplatesObserved):
                if moved := " ".join(map(self._aliases.plugin, event.moved)) or (
                    event.invalid and "some plugin"
                ):
                    self._script.comment(f"The source of {moved} had changed since it was staged.")
            else:
                self._staging.want(episode, _harnesses(episode))
        changes.clear()

    def _tell_drift(self, episode: RecordedEpisode, homes: dict[str, Holdings]) -> None:
        seen = {name: homes[name] for name in episode.runs or _harnesses(episode) if name in homes}
        if not self._script.play.sandbox.harnesses():  # it could not be provisioned
            return
        state, touched = self._damage.catch_up(seen)
        shown = {(row.harness, row.plugin, row.kind) for row in drift_of(state, episode.enabled)}
        for name, holdings in seen.items():
            simulated = set(_symptoms(state.observed(name)))
            for plugin, kind in _symptoms(holdings.observed):
                alias = self._aliases.plugin(plugin)
                finding = name, alias, kind
                if (name, alias) in touched and finding in shown:
                    self._script.step("expect", "drift", " ".join(finding))
                elif (
                    (alias, kind) not in simulated
                    and plugin not in holdings.unfinished
                    and self._is_new(finding)
                ):
                    self._script.gap(f"drift was seen: {' '.join(finding)}")

    def _is_new(self, remark: Hashable) -> bool:
        is_new = remark not in self._noted
        self._noted.add(remark)
        return is_new

    def _tell_start(self, episode: RecordedEpisode) -> None:
        script, runs = self._script, episode.runs
        first = next(iter(runs.values())).circumstances
        budget = first.budget if first else DEFAULT_BUDGET
        for words in self._setbacks(runs, budget):
            script.step(*words)
        killed = [
            ("crash", "after", run.stage, name) for name, run in runs.items() if not run.status and run.stage
        ]
        options = ("--budget", f"{budget:g}") if budget != DEFAULT_BUDGET else ()
        script.command(
            "repair" if first and first.repair else "start", *options, crash=killed[0] if killed else ()
        )
        self._staging.started()
        gaps = script.gaps
        self._expect("plan", runs, self._plan)
        for key in LISTS:
            self._expect(key, runs, partial(self._listed, key=key))
        self._exported.starts += episode.times
        self._exported.reproduced += episode.times * (script.gaps == gaps)
        for name, run in runs.items():
            if run.status and script.gaps == gaps and episode.homes:
                self._expect_fates(name, run, episode.homes[name])

    def _setbacks(self, runs: dict[str, Run], budget: float) -> Iterator[tuple[str, ...]]:
        """The work that failed, and the point at which the budget was spent."""
        last: tuple[str, ...] = ()  # the latest plugin to be worked on
        is_spent = not budget
        for name, run in runs.items():
            naming = self._script.naming(name)
            yield from (("fail", self._aliases.plugin(plugin), *naming) for plugin in run.failed)
            if not is_spent and run.circumstances and run.circumstances.spent >= budget:
                is_spent = True
                yield "overrun", *last
            work = run.handled or [
                p for p, action in run.actions.items() if action.kind in ("install", "remove")
            ]
            last = (self._aliases.plugin(work[-1]), *naming) if work else last
            if not is_spent and run.handled:
                is_spent = True
                yield "overrun", *last

    def _expect(self, subject: str, runs: dict[str, Run], told: Callable[[Run], list[str]]) -> None:
        """One line, if it is the same for all of the agent's harnesses."""
        lines = {name: words for name, run in runs.items() if (words := told(run))}
        alike = {tuple(words) for words in lines.values()}
        if len(alike) == 1 and tuple(lines) == self._script.play.sandbox.harnesses():
            self._script.step("expect", subject, *alike.pop())
            return
        for name, words in lines.items():
            self._script.step("expect", subject, *words, "--harness", name)

    def _plan(self, run: Run) -> list[str]:
        actions = (a.replace(plugin=self._aliases.plugin(p)) for p, a in run.actions.items())
        return plan_in_words(actions) if run.circumstances else []

    def _listed(self, run: Run, key: str) -> list[str]:
        """Of the status file. A start that had nothing to do leaves it as it was."""
        if not run.status or (run.circumstances and not run.actions):
            return []
        names = [each.name for each in run.status.skipped] if key == "skipped" else getattr(run.status, key)
        return [self._aliases.plugin(name) for name in names] or ["nothing"] * (key == "installed")

    def _expect_fates(self, name: str, run: Run, holdings: Holdings) -> None:
        """What became of the user's files."""
        for plugin, action in run.actions.items():
            facts = holdings.observed.plugins.get(plugin)
            roles = {folder.path: folder.role for folder in facts.folders} if facts else {}
            for folder in action.folders if plugin not in run.failed else ():
                for path in (*folder.save, *folder.keep):
                    mark = self._damage.mark(name, plugin, roles.get(folder.path, ""), path)
                    fate = ("saved",) if path in folder.save else ("no", "saved")
                    if mark and self._is_new((fate, mark)):
                        self._script.step("expect", *fate, mark)


def _aliases(store: Store, episodes: Sequence[RecordedEpisode]) -> Aliases:
    bundles = (bundle for each in episodes if each.revision for bundle in each.revision.wanted.values())
    aliases = Aliases(store.files, bundles)
    for holdings in (each for episode in episodes for each in (episode.homes or {}).values()):
        for change in user_changes(holdings):
            if change.kind == "skill":
                aliases.contested.add(change.path)
            elif change.role and change.path and change.kind != "marker":
                aliases.touched[change.plugin][bundle_path(change.role, change.path)] = change.kind != "added"
    return aliases


def _symptoms(observation: Observation) -> Iterator[tuple[str, str]]:
    """Each is a plugin and a kind of drift."""
    for plugin, facts in observation.plugins.items():
        yield from ((plugin, _DRIFT_KINDS.get(kind, kind)) for kind in sorted(facts.symptoms - {"contested"}))
    yield from dict.fromkeys((plugin, "false-claim") for plugin, _ in observation.false_claims)


def _harnesses(episode: RecordedEpisode) -> list[str]:
    """An uninstall may be for others than the agent's."""
    usual = [name for name in episode.settings.harnesses if name in NAMES]
    return list(episode.runs) if episode.trigger == "forget" or episode.runs.keys() - usual else usual


def _title(episode: RecordedEpisode) -> str:
    event = episode.logged.event
    if episode.runs:
        what = episode.trigger if re.fullmatch("[a-z -]{1,30}", episode.trigger) else "start"
        if not all(run.circumstances for run in episode.runs.values()):
            what = "Scion's installer, for which ours stands in"
        what += f", and {episode.times - 1} more like it" * (episode.times > 1)
    elif episode.homes is not None or isinstance(event, TemplatesObserved):
        what = "as seen"
    elif isinstance(event, Provisioned):
        what = f"revision {event.revision}, by {event.cause}" + f" to {event.restores}" * bool(event.restores)
    else:
        what = "forget" if isinstance(event, Forgotten) else "the flag"
    return f"{stamp(episode.logged)}: {what}"


def _first_deferred(episodes: Sequence[RecordedEpisode]) -> Iterator[str]:
    """The budget is checked between batches, so a batch must end before each of these bundles."""
    for episode in episodes:
        for name, run in episode.runs.items():
            if run.handled and episode.revision and not harness(name).installer:
                late = [plugin for plugin, action in run.actions.items() if action.cause == "budget"]
                yield from (
                    episode.revision.wanted[p].digest for p in late[:1] if p in episode.revision.wanted
                )
