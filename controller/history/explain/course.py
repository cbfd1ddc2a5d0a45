"""One plugin's troubles in one harness, and what starts did about them. Every read of the log is bounded."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice, pairwise

from controller.agents.moments import event_at, stamp
from controller.history.seen import Seen
from reconcilers.wording import NOTHING_TO_INSTALL, Wording
from store.model.decision import Action
from store.model.events import Installed, Logged, Observed, Outcome, Planned, Removed, Started
from store.model.state import AgentState
from store.model.trail import KEPT_TURNS
from store.store import Store

STARTS_TOLD = KEPT_TURNS // 2
_PLANS_IN_A_START = 4  # it plans once or twice, and a killed start leaves its plans to the next

_VERBS = {
    "new": "install",
    "changed": "update",
    "layout": "update",
    "drift": "restore",
    "repair": "repair",
    "unfinished": "install",
    "adopted": "install",
    "unwanted": "remove",
}
_OCCASIONS = {
    "repair": "the repair",
    "rollback": "the rollback",
    "forget": "`plugkeep forget`",
    "scion": "Scion's own start",
}
_TROUBLES = {
    "missing": "lost files",
    "mode-changed": "had a file's mode changed",
    "stray": "gained stray files",
    "foreign": "lost its place",
    "unloaded": "was kept from loading",
}


@dataclass
class Episode:
    """A stretch in which the plugin was seen wrong."""

    onset: Logged
    seen: Seen
    previous: Logged | None  # the turn before it
    ending: Logged | None = None


class Course:
    def __init__(self, store: Store, state: AgentState, harness: str, plugin: str) -> None:
        self._store = store
        self._state = state
        self._harness = harness
        self._plugin = plugin

    @cached_property
    def turns(self) -> list[Logged]:
        return [event_at(self._store, seq) for seq in self._state.trail.turns_of(self._harness, self._plugin)]

    @cached_property
    def episodes(self) -> list[Episode]:
        found: list[Episode] = []
        for previous, turn in zip([None, *self.turns], self.turns, strict=False):
            last, seen = found[-1] if found else None, self._seen(turn)
            if not self._faults(turn):
                if last and not last.ending:
                    last.ending = turn
            elif last and previous and last.ending is previous and self._in_one_start(previous, turn):
                last.ending = None  # the fault outlived the start's work
            elif seen and (not last or last.ending):
                found.append(Episode(turn, seen, previous))
        return found

    @property
    def last_outcome(self) -> Logged | None:
        return next((turn for turn in reversed(self.turns) if not isinstance(turn.event, Observed)), None)

    def tell(self, episode: Episode) -> Iterator[str]:
        seen, ending = episode.seen, episode.ending
        cut_off = not episode.previous and len(self.turns) == KEPT_TURNS  # the trail has lost its beginning
        if not cut_off:
            yield from self._last_right(episode.onset.seq, episode.previous)
        how = seen.damage or seen.facts.error or seen.verdict.occupant or seen.unloaded
        yield f"{'already' if cut_off else 'first'} seen wrong at {stamp(episode.onset)}: {how}"
        fixed = ending is not None and not isinstance(ending.event, Observed)
        last = self._start_after(ending.seq) if ending and fixed else ending
        yield from self.what_starts_did(episode.onset.seq, last.seq if last else self._state.seq, seen)
        if ending and not fixed:
            yield f"seen without that fault at {stamp(ending)}"

    def waiting(self, since: int) -> Iterator[str]:
        """For a plugin that is whole, but has not been as wanted since that event."""
        yield from self._last_right(since)
        yield from self.what_starts_did(since, self._state.seq)

    def what_starts_did(self, after: int, until: int, seen: Seen | None = None) -> Iterator[str]:
        """What the latest starts in this stretch did about it, oldest first, with repeats told once."""
        starts = list(islice(self._starts(after, until), STARTS_TOLD))[::-1]
        told = [(start, self._deed(start, seen)) for start in starts]
        for did, run in groupby(told, key=lambda pair: pair[1]):
            first, *others = (start for start, _ in run)
            if did and others:
                more = " or more" if first is starts[0] and len(starts) == STARTS_TOLD else ""
                yield f"{len(others) + 1}{more} starts in a row, the last at {stamp(others[-1])}, {did}"
            elif did:
                yield f"{_OCCASIONS.get(getattr(first.event, 'trigger', ''), 'the start')} at {stamp(first)} {did}"

    def installing(self, staged: int) -> Iterator[str]:
        """How it came to be installed, in one line unless that took several starts."""
        if outcome := self.last_outcome:
            start = self._start_after(outcome.seq)
            since = max([staged, *(turn.seq for turn in self.turns if turn.seq < outcome.seq)])
            lines = list(self.what_starts_did(since, start.seq)) if start else []
            how = "found installed"
            if isinstance(outcome.event, Installed):
                how = f"found {NOTHING_TO_INSTALL}" if outcome.event.installation.empty else "installed"
            yield from lines if len(lines) > 1 else [f"{how} at {stamp(outcome)}"]

    def removal(self) -> Iterator[str]:
        """What the start that last removed it did."""
        if (outcome := self.last_outcome) and isinstance(outcome.event, Removed):
            start = self._start_after(outcome.seq)
            yield from (
                self.what_starts_did(outcome.seq, start.seq) if start else [f"removed at {stamp(outcome)}"]
            )

    def recurrence(self) -> str | None:
        """A recent trouble that keeps coming back."""
        if len(self._state.trail.turns_of(self._harness, self._plugin)) < 3:
            return None
        ends = [start.seq for start in islice(self._starts(0, self._state.seq), STARTS_TOLD + 1)]
        lately = ends[-1] if len(ends) > STARTS_TOLD else 0
        repeated = {kind: at for kind, at in self._onsets().items() if len(at) > 1 and at[-1].seq > lately}
        if not repeated:
            return None
        kind = max(repeated, key=lambda each: (repeated[each][-1].seq, each))
        onsets, trouble = repeated[kind], _TROUBLES.get(kind, f"was {kind}")
        since_last_start = not ends or onsets[-1].seq > ends[0]
        streak = 0
        for later, earlier in pairwise([self._state.seq, *ends] if since_last_start else ends):
            if not any(earlier < onset.seq <= later for onset in onsets):
                break
            streak += 1
        if streak > 1:
            side = "after" if since_last_start else "before"
            return f"it {trouble} again {side} each of the last {streak} starts"
        return f"it {trouble} {len(onsets)} times since {stamp(onsets[0])}"

    def _onsets(self) -> dict[str, list[Logged]]:
        """When each kind of fault came, as opposed to lasted."""
        onsets: dict[str, list[Logged]] = {}
        lasting: set[str] = set()
        for previous, turn in zip([None, *self.turns], self.turns, strict=False):
            if isinstance(turn.event, Observed):
                if (
                    previous
                    and isinstance(previous.event, Outcome)
                    and not self._in_one_start(previous, turn)
                ):
                    lasting = set()
                for kind in self._faults(turn) - lasting:
                    onsets.setdefault(kind, []).append(turn)
                lasting = self._faults(turn)
        return onsets

    def _seen(self, turn: Logged) -> Seen | None:
        facts = turn.event.observation.plugins.get(self._plugin) if isinstance(turn.event, Observed) else None
        return Seen(self._harness, self._plugin, facts, self._state.settings) if facts else None

    def _faults(self, turn: Logged) -> set[str]:
        seen = self._seen(turn)
        return seen.faults if seen else set()

    def _last_right(self, before: int, turn: Logged | None = None) -> Iterator[str]:
        """The last start that found it installed, or a later `turn` for the better."""
        start = next(self._starts(0, before), None)
        found = start and isinstance(start.event, Started) and self._plugin in start.event.status.installed
        better = turn and (found or isinstance(turn.event, Installed))
        if right := [each for each, was in ((start, found), (turn, better)) if each and was]:
            yield f"last right at {stamp(max(right, key=lambda each: each.seq))}"

    def _deed(self, start: Logged, seen: Seen | None) -> str | None:
        started, action = start.event, self._action(start)
        assert isinstance(started, Started)
        excuse = next((skip.reason for skip in started.status.skipped if skip.name == self._plugin), None)
        if excuse and excuse.startswith(NOTHING_TO_INSTALL):
            return f"found {NOTHING_TO_INSTALL}" if action else None
        if seen and seen.unloaded and excuse == seen.unloaded:
            return "could not make the harness load it"
        if not action:
            if excuse or self._plugin in started.status.removed:  # by Scion's own installer
                return f"skipped it: {excuse}" if excuse else "removed it"
            return "kept the edit, which only a repair undoes" if seen and seen.kept else None
        reason = Wording(self._harness, self._state.settings, started.status.cli_version).reason(action)
        if action.kind == "give-up":
            return f"gave it up: {reason}"
        if action.kind == "defer":
            return f"{'deferred it' if action.cause == 'budget' else 'left it alone'}: {reason}"
        verb = _VERBS.get(action.cause, action.kind)
        why = reason if started.enabled or started.trigger == "forget" else "the experiment was off"
        because = "" if action.cause in ("new", "drift", "repair") else f" ({why})"
        if excuse:
            return f"tried to {verb} it{because} and failed: {excuse}"
        return f"{verb.removesuffix('e')}ed it{because}"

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
                if action.plugin == self._plugin and action.kind != "tidy":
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
        start = self._start_after(outcome.seq) if isinstance(outcome.event, Outcome) else None
        return start is not None and start.seq > observation.seq
