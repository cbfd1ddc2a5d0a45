"""The same history kept by PyPI's `eventsourcing`, on SQLite in WAL mode with `synchronous = FULL`.

It does the same job: our events are its value objects, through its transcoder, and it runs our fold.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from uuid import UUID

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.persistence import JSONTranscoder, Transcoding

from store.model.codec import serializer
from store.model.events import EVENT_TYPES, Event
from store.model.state import AgentState


class Agent(Aggregate):
    def __init__(self) -> None:
        self.state = AgentState("rival")

    class Happened(Aggregate.Event):
        event: Event

        def apply(self, agent: Any) -> None:
            agent.state.apply(self.event, self.originator_version)


class AsDictionary(Transcoding):
    def __init__(self, model: type[Event]) -> None:
        self.type, self.name = model, model.type

    def encode(self, obj: Event) -> Any:
        return serializer(self.type).to_python(obj, exclude_defaults=True)

    def decode(self, data: Any) -> Event:
        return self.type.from_dict(data)


class Agents(Application[UUID]):
    def register_transcodings(self, transcoder: JSONTranscoder) -> None:
        super().register_transcodings(transcoder)
        for model in EVENT_TYPES.values():
            transcoder.register(AsDictionary(model))


class Rival:
    def __init__(self, database: Path) -> None:
        self._agents = Agents({"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(database)})
        self._agent = Agent()
        self._agents.save(self._agent)
        with self._agents.factory.datastore.transaction(commit=False) as cursor:
            cursor.execute("SELECT * FROM pragma_journal_mode, pragma_synchronous")
            assert tuple(cursor.fetchone()) == ("wal", 2)

    def append(self, batch: Sequence[Event]) -> None:
        for event in batch:
            self._agent.trigger_event(Agent.Happened, event=event)
        self._agents.save(self._agent)

    def replay(self) -> AgentState:
        return self._agents.repository.get(self._agent.id).state

    def close(self) -> None:
        self._agents.close()
