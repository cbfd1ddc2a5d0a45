"""The log as typed events."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from store.db.rows import EVERYTHING, Rows, timestamp
from store.model.events import Configured, Event, Logged, decode


class Log(Rows):
    def append(self, agent: str, events: Iterable[Event]) -> None:
        with self.transaction():
            at = timestamp(datetime.now(UTC))  # under the lock, so that times are in the order of the log
            self.append_rows((at, agent, event.type, event.version, event.to_json()) for event in events)

    def read(
        self,
        agent: str | None = None,
        *,
        after: int = 0,
        until: int = EVERYTHING,
        types: Collection[type[Event]] = (),
        newest_first: bool = False,
        limit: int = -1,
    ) -> Iterator[Logged]:
        """As `rows`, but decoded."""
        rows = self.rows(agent, after=after, until=until, types=types, newest_first=newest_first, limit=limit)
        for seq, at, owner, kind, version, body in rows:
            yield Logged(seq, at, owner, decode(seq, kind, version, body))

    def last(self, agent: str, model: type[Event], until: int = EVERYTHING) -> Logged | None:
        found = list(self.read(agent, until=until, types=[model], newest_first=True, limit=1))
        return found[0] if found else None

    def seq_at(self, timestamp: str, agent: str | None = None) -> int:
        """The last event at or before a time, or 0: the `until` that shows `agent` as it was then.

        Each machine has its own timeline, and an imported one lies anywhere in the log, so ask for each agent.
        Its machine's events, such as the flag's, count too. With no agent, the timeline is this machine's.
        """
        if agent is None:
            owners = ["", *(name for name in self.agents() if not self.machine_of(name))]
        else:
            owners = [agent, self.machine_of(agent)]
        found = 0
        for owner in owners:
            found = self._bisect(owner, timestamp, found)
        return found

    def _bisect(self, owner: str, timestamp: str, low: int) -> int:
        """One owner's events are in order of time, so this needs no index on time, which would slow appends."""
        high = self.head(owner)
        while low < high:
            middle = (low + high + 1) // 2
            seq, at = self.db.execute(
                "SELECT seq, at FROM events WHERE agent = ? AND seq >= ? ORDER BY seq LIMIT 1",
                (owner, middle),
            ).fetchone()
            low, high = (seq, high) if at <= timestamp else (low, middle - 1)
        return low

    def machine_of(self, agent: str) -> str:
        """Who holds the store-wide events that apply to this agent: "" here, or an imported machine."""
        logged = self.last(agent, Configured)
        return logged.event.settings.machine if logged and isinstance(logged.event, Configured) else ""
