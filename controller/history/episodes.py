"""One plugin's troubles in one harness, and what starts did about them. Every read of the log is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, pairwise

from controller.history.drift import in_words
from controller.history.moments import event_at, stamp
from store.decision import Action
from store.events import Installed, Logged, Observed, Outcome, Planned, Started
from store.observation import Sighting
from store.state import AgentState
from store.store import Store
from store.trail import KEPT_TURNS, faults

STARTS_TOLD = KEPT_TURNS // 2
_PLANS_IN_A_START = 4  # it plans once or twice, and a killed start leaves its plans to the next

_DEEDS = {
    "new": "install",
    "changed": "update",
    "layout": "update",
    "drift": "restore",
    "repair": "repair",
    "unfinished": "install",
    "unwanted": "remove",
}
_TROUBLES = {
    "missing": "lost files",
    "mode-changed": "had a file's mode changed",
    "stray": "gained stray files",
    "foreign": "lost its place",
}


@dataclass
class Episode:
    """A stretch in which the plugin was seen wrong."""

    onset: Logged
    seen: Sighting
    previous: Logged | None  # the turn before it
    ending: Logged | None = None


class Course:
    def __init__(self, store: Store, state: AgentState, harness: str, plugin: str) -> None:
        self._store = store
        self._state = state
        self._harness = harness
        self._plugin = plugin
        self.turns = [event_at(store, seq) for seq in state.trail.turns_of(harness, plugin)]

    @cached_property
    def episodes(self) -> list[Episode]:
        found: list[Episode] = []
        for previous, turn in zip([None, *self.turns], self.turns, strict=False):
            seen = (
                turn.event.observation.plugins.get(self._plugin) if isinstance(turn.event, Observed) else None
            )
            ongoing = bool(found) and not found[-1].ending
            if not seen or not faults(seen) - {"blocked"}:
                if ongoing:
                    found[-1].ending = turn
            elif found and found[-1].ending is previous and previous and self._in_one_start(previous, turn):
                found[-1].ending = None  # the install carried the fault along
            elif not ongoing:
                found.append(Episode(turn, seen, previous))
        return found

    @property
    def last_outcome(self) -> Logged | None:
        return next((turn for turn in reversed(self.turns) if isinstance(turn.event, Outcome)), None)

    def tell(self, episode: Episode) -> Iterator[str]:
        if right := self.last_right(episode.onset.seq, episode.previous):
            yield f"last right at {stamp(right)}"
        seen = episode.seen
        how = in_words((each.kind, each.path) for each in seen.findings) or seen.foreign or seen.error
        forgotten = not episode.previous and len(self.turns) == KEPT_TURNS
        yield f"{'already' if forgotten else 'first'} seen wrong at {stamp(episode.onset)}: {how}"
        ending = episode.ending
        by_us = ending is not None and isinstance(ending.event, Outcome)
        last = self._start_after(ending.seq) if ending and by_us else ending
        yield from self.deeds(episode.onset.seq, last.seq if last else self._state.seq, seen)
        if ending and not by_us:
            yield f"seen right again at {stamp(ending)}, with no help from a start"

    def last_right(self, before: int, turn: Logged | None = None) -> Logged | None:
        """The last start that found it installed, or a later `turn` for the better."""
        for start in islice(self._starts(0, before), 1):
            assert isinstance(start.event, Started)
            if turn and turn.seq > start.seq and self._plugin in start.event.status.installed:
                return turn
            if self._plugin in start.event.status.installed:
                return start
        return turn if turn and isinstance(turn.event, Installed) else None

    def deeds(self, after: int, until: int, seen: Sighting | None = None) -> Iterator[str]:
        """What the latest starts in this stretch did about it, oldest first, with repeats told once."""
        starts = list(islice(self._starts(after, until), STARTS_TOLD))[::-1]
        told = [(start, self._deed(start, seen)) for start in starts]
        for deed, run in groupby(told, key=lambda pair: pair[1]):
            first, *others = (start for start, _ in run)
            if deed and others:
                more = " or more" if first is starts[0] and len(starts) == STARTS_TOLD else ""
                yield f"{len(others) + 1}{more} starts in a row, the last at {stamp(others[-1])}, {deed}"
            elif deed:
                yield f"the start at {stamp(first)} {deed}"

    def removal(self) -> Iterator[str]:
        """What the start that last removed it did."""
        if (outcome := self.last_outcome) and not isinstance(outcome.event, Installed):
            start = self._start_after(outcome.seq)
            yield from self.deeds(outcome.seq, start.seq) if start else [f"removed at {stamp(outcome)}"]

    def recurrence(self) -> str | None:
        """The latest trouble, if it keeps coming back."""
        if len(self.episodes) < 2:
            return None
        kind = max(sorted(faults(self.episodes[-1].seen)), key=lambda each: len(self._onsets(each)))
        onsets, trouble = self._onsets(kind), _TROUBLES.get(kind, f"was {kind}")
        ends = [start.seq for start in islice(self._starts(0, self._state.seq), STARTS_TOLD + 1)]
        wrong_now = not ends or onsets[-1].seq > ends[0]
        bounds = [self._state.seq, *ends] if wrong_now else ends
        streak = 0
        for later, earlier in pairwise(bounds):
            if not any(earlier < onset.seq <= later for onset in onsets):
                break
            streak += 1
        if streak > 1:
            return f"it {trouble} again {'after' if wrong_now else 'before'} each of the last {streak} starts"
        return f"it {trouble} {len(onsets)} times since {stamp(onsets[0])}" if len(onsets) > 1 else None

    def _onsets(self, kind: str) -> list[Logged]:
        return [episode.onset for episode in self.episodes if kind in faults(episode.seen)]

    def _deed(self, start: Logged, seen: Sighting | None) -> str | None:
        started, action = start.event, self._action(start)
        assert isinstance(started, Started)
        excuse = next((skip.reason for skip in started.status.skipped if skip.name == self._plugin), None)
        if not action:
            if excuse:
                return f"skipped it: {excuse}"
            kept = seen and any(finding.kept for finding in seen.findings)
            return "kept the edit, which only a repair undoes" if kept else None
        if action.kind in ("defer", "give-up"):
            verb = (
                "gave it up"
                if action.kind == "give-up"
                else "deferred it"
                if action.cause == "budget"
                else ""
            )
            return f"{verb or 'left it alone'}: {action.reason}"
        verb = _DEEDS.get(action.cause, action.kind)
        why = action.reason if started.enabled else "the experiment was off"
        if excuse:
            return f"tried to {verb} it ({why}) and failed: {excuse}"
        return f"{verb.removesuffix('e')}ed it ({why})"

    def _action(self, start: Logged) -> Action | None:
        log, agent = self._store.log, self._state.name
        earlier = log.last(agent, Started, start.seq - 1)
        for logged in log.read(
            agent,
            after=earlier.seq if earlier else 0,
            until=start.seq,
            types=[Planned],
            newest_first=True,
            limit=_PLANS_IN_A_START,
        ):
            assert isinstance(logged.event, Planned)
            for action in logged.event.actions if logged.event.harness == self._harness else ():
                if action.plugin == self._plugin:
                    return action
        return None

    def _starts(self, after: int, until: int, *, newest_first: bool = True) -> Iterator[Logged]:
        """This harness's, among as many of the agent's as can hold `STARTS_TOLD` and one more."""
        for logged in self._store.log.read(
            self._state.name,
            after=after,
            until=min(until, self._state.trail.started.get(self._harness, 0)),
            types=[Started],
            newest_first=newest_first,
            limit=(STARTS_TOLD + 1) * len(self._state.harnesses),
        ):
            if isinstance(logged.event, Started) and logged.event.harness == self._harness:
                yield logged

    def _start_after(self, seq: int) -> Logged | None:
        return next(self._starts(seq, self._state.seq, newest_first=False), None)

    def _in_one_start(self, outcome: Logged, observation: Logged) -> bool:
        start = self._start_after(outcome.seq) if isinstance(outcome.event, Installed) else None
        return start is not None and start.seq > observation.seq
