"""An agent's log, read as the few things that a scenario tells: changes of what is wanted, looks and starts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import merge
from typing import NamedTuple

from controller.agents.flag import is_enabled
from reconcilers.harnesses import NAMES
from store.errors import PlugkeepError
from store.model import events
from store.model.decision import Action, Circumstances, Status
from store.model.events import Logged, Provisioned
from store.model.installation import Installation
from store.model.observation import Observation
from store.model.settings import Settings
from store.model.state import HarnessState
from store.store import Store

MAX_EPISODES = 1000

_FLAGS = (events.ExperimentSet, events.HubFlagRead)
_CHANGES = (
    *_FLAGS,
    events.IndexSeen,
    Provisioned,
    events.Configured,
    events.TemplatesObserved,
    events.Forgotten,
)


class Holdings(NamedTuple):
    """What the log says that one harness has."""

    copies: dict[str, Installation]  # that it loads
    written: dict[str, list[Installation]]  # all that may be on disk
    unfinished: dict[str, Installation | None]  # the intents that a crash cut short; None for a removal
    observed: Observation
    cli_version: str | None

    @classmethod
    def of(cls, history: HarnessState) -> "Holdings":
        last = {name: intents[-1] if intents else None for name, intents in history.unfinished.items()}
        return cls(
            {name: copy for name in sorted(history.recorded) if (copy := history.present(name))},
            {name: history.written(name) for name in {*history.recorded, *history.leftovers}},
            {name: intent for name, intent in last.items() if not (intent and intent.adopted)},
            history.observed,
            history.cli_version,
        )


@dataclass
class Run:
    """One harness's part of a start."""

    circumstances: Circumstances | None = None  # None: Scion's installer made this start
    actions: dict[str, Action] = field(default_factory=dict)
    handled: tuple[str, ...] = ()  # before the budget ran out, if it did so on the way
    failed: list[str] = field(default_factory=list)
    stage: str | None = None  # the last that was logged, of `mishaps.STAGES`
    status: Status | None = None  # None: it was killed

    def outline(self) -> object:
        given, status = self.circumstances, self.status
        terms = given and (given.enabled, given.repair, given.cli_version, given.spent < given.budget)
        return terms, self.actions, status and (status.installed, status.stale, status.skipped)


@dataclass
class RecordedEpisode:
    """With no `homes`, a change of what is wanted. With them, a look, or a start if it has `runs`."""

    logged: Logged
    settings: Settings
    revision: Provisioned | None
    enabled: bool
    homes: dict[str, Holdings] | None = None  # before it
    runs: dict[str, Run] = field(default_factory=dict)
    trigger: str = ""
    times: int = 1

    @property
    def is_idle(self) -> bool:
        return bool(self.runs) and all(run.status and not run.stage for run in self.runs.values())

    def repeats(self, other: "RecordedEpisode") -> bool:
        return self.is_idle and other.is_idle and self._outline() == other._outline()

    def _outline(self) -> object:
        return self.homes, {name: run.outline() for name, run in self.runs.items()}


def read_episodes(store: Store, agent: str, since: int, until: int) -> list[RecordedEpisode]:
    """Idle starts that are alike become one. The first episode of a part is a look at the agent as it was then."""
    episodes: list[RecordedEpisode] = []
    for episode in _Reader(store, agent, since, until).read():
        if episodes and episode.repeats(episodes[-1]):
            episodes[-1].times += 1
            continue
        episodes.append(episode)
        if len(episodes) > MAX_EPISODES:
            raise PlugkeepError(
                f"more than {MAX_EPISODES:,} things happened to {agent}; choose a part with --from and --to"
            )
    return episodes


class _Reader:
    def __init__(self, store: Store, agent: str, since: int, until: int) -> None:
        self._store, self._agent = store, agent
        self._since, self._until = self._before_start(since), until
        self._state = store.agent(agent, self._since)
        self._start: RecordedEpisode | None = None  # to which more harnesses may belong
        self._look: RecordedEpisode | None = None  # unless a start follows that saw the same
        self._looked_at: set[str] = set()
        self._has_adopted = False  # by the last event outside a run

    def read(self) -> Iterator[RecordedEpisode]:
        log, since, until = self._store.log, self._since, self._until
        if self._state.settings:
            last = next(log.read(self._agent, until=self._since, newest_first=True, limit=1))
            yield self._episode(last, with_homes=True)

        for logged in merge(
            log.read(self._agent, after=since, until=until),
            log.read(log.machine_of(self._agent), after=since, until=until, types=_FLAGS),
        ):
            event = logged.event
            if isinstance(event, events.HarnessEvent):
                if event.harness in NAMES and self._state.settings:
                    yield from self._in_harness(logged, event)
            elif isinstance(event, _CHANGES):
                yield from self._close()
                if logged.agent == self._agent:
                    self._state.apply(event)
                if self._state.settings and not isinstance(event, events.Configured):
                    yield self._episode(logged)
        if self._start and not all(run.status for run in self._start.runs.values()):
            self._until_start_ends()
        yield from self._close()

    def _before_start(self, since: int) -> int:
        """A part that would begin inside a start begins before it."""
        log = self._store.log
        planned, started = (log.last(self._agent, kind, since) for kind in (events.Planned, events.Started))
        following = log.read(self._agent, after=since, types=[events.Planned, events.Started], limit=1)
        ends = any(isinstance(each.event, events.Started) for each in following)
        return planned.seq - 1 if planned and ends and not (started and started.seq > planned.seq) else since

    def _until_start_ends(self) -> None:
        """A start that the end of a part cuts off was not killed, so the rest of it is read."""
        for logged in self._store.log.read(self._agent, after=self._until):
            if not isinstance(logged.event, events.HarnessEvent) or not self._continue_run(logged.event):
                return

    def _in_harness(self, logged: Logged, event: events.HarnessEvent) -> Iterator[RecordedEpisode]:
        if self._continue_run(event):
            return
        name = event.harness
        if isinstance(event, events.Planned | events.Started):
            if self._look and self._looked_at != {name} and self._start:
                yield from self._close()
            if not (isinstance(event, events.Planned) and self._is_to_come(name)):
                self._look = None  # the start tells what was seen
                yield from self._close()
                self._start = self._episode(logged, with_homes=True)
            assert self._start and self._start.homes is not None
            self._look, self._looked_at = None, set()
            self._start.homes[name] = Holdings.of(self._state.harness(name))
            self._start.runs[name] = run = Run()
            if isinstance(event, events.Planned):
                run.circumstances = event.circumstances
            self._note(run, event)
            return
        if isinstance(event, events.Observed):
            # A start looks again when it has learnt the CLI's version.
            if name in self._looked_at and not self._has_adopted and not self._is_to_come(name):
                yield from self._close()
            self._looked_at.add(name)
        self._has_adopted = isinstance(event, events.Adopted)
        self._state.apply(event)
        if self._looked_at:
            self._look = self._episode(logged, with_homes=True)

    def _is_to_come(self, name: str) -> bool:
        """Whether this harness's turn is still to come in the start that is being read."""
        if not self._start:
            return False
        runs, harnesses = self._start.runs, self._start.settings.harnesses
        is_whole = all(run.status and run.circumstances for run in runs.values())
        return is_whole and name not in runs and {*runs, name} <= set(harnesses)

    def _continue_run(self, event: events.HarnessEvent) -> bool:
        """Take in an event of a run that has not ended. False if it is of none."""
        run = self._start.runs.get(event.harness) if self._start else None
        if not run or run.status or self._look:
            return False
        if isinstance(event, events.Planned) and not event.circumstances.handled:
            return False
        if isinstance(event, events.Adopted) or (
            isinstance(event, events.Observed) and self._is_killed(event)
        ):
            return False
        self._note(run, event)
        return True

    def _is_killed(self, event: events.Observed) -> bool:
        """A run's own second look comes after every intent has its outcome."""
        assert self._start
        return self._start.runs[event.harness].stage == "intent"

    def _note(self, run: Run, event: events.Event) -> None:
        assert self._start
        if isinstance(event, events.Planned):
            history = self._state.harness(event.harness)
            run.actions |= {action.plugin: _in_todays_words(action, history) for action in event.actions}
            run.handled = event.circumstances.handled
            self._start.enabled = event.circumstances.enabled
        elif isinstance(event, events.Started):
            run.status, self._start.trigger, self._start.enabled = event.status, event.trigger, event.enabled
        elif isinstance(event, events.Intended):
            run.stage = "intent"
        elif isinstance(event, events.Outcome):
            run.stage = "outcome"
            run.failed += [event.plugin] * isinstance(event, events.Failed)
        self._state.apply(event)

    def _close(self) -> Iterator[RecordedEpisode]:
        yield from filter(None, (self._start, self._look))
        self._start, self._look, self._looked_at = None, None, set()

    def _episode(self, logged: Logged, *, with_homes: bool = False) -> RecordedEpisode:
        state = self._state
        assert state.settings
        homes = {name: Holdings.of(each) for name, each in state.harnesses.items() if name in NAMES}
        enabled = is_enabled(self._store, state, max(logged.seq, self._since))
        return RecordedEpisode(logged, state.settings, state.revision, enabled, homes if with_homes else None)


def _in_todays_words(action: Action, history: HarnessState) -> Action:
    """Release 0.1.0 had no cause of its own for an adopted copy."""
    intents = history.unfinished.get(action.plugin)
    is_adopted = action.cause == "unfinished" and intents and intents[-1].adopted
    return action.replace(cause="adopted") if is_adopted else action
