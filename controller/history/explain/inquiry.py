"""What every explanation starts from, and what it comes to."""

from dataclasses import dataclass, field
from typing import get_args

from controller.flag import is_enabled
from controller.history.drift import present
from controller.history.explain.course import Course
from controller.history.moments import revision_at, stamp
from controller.history.standing import Standing, Word, command, standings
from store.bundle import Bundle
from store.events import ExperimentSet
from store.installation import Installation
from store.store import Store

_AS_ADJECTIVE = {"failed": "failing", "flag off": "switched off"}


@dataclass
class Explanation:
    kind: str  # plugin, skill, server or agent; "unknown" for a name that the log does not have
    name: str
    plugin: str | None
    state: str  # a standing's word, or: dropped, unmanaged, unknown
    summary: str
    lines: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)  # for a shell, to run in this order


class Inquiry:
    """One agent at one moment."""

    def __init__(self, store: Store, agent: str, until: int) -> None:
        self.store = store
        self.until = until
        self.state = state = store.agent(agent, until)
        self.enabled = is_enabled(store, state, until)
        self.table = standings(state, self.enabled)
        self.bundles = state.bundles
        self.harnesses = state.settings.harnesses if state.settings else ()
        self.skipped = state.revision.skipped if state.revision else ()

    def course(self, harness: str, plugin: str) -> Course:
        return Course(self.store, self.state, harness, plugin)

    def copies(self, plugin: str) -> dict[str, Installation]:
        """By harness."""
        copies = {harness: present(self.state.harness(harness), plugin) for harness in self.harnesses}
        return {harness: copy for harness, copy in copies.items() if copy}

    def bundles_before(self, seq: int) -> dict[str, Bundle]:
        revision = revision_at(self.store, self.state.name, seq - 1)
        return revision.wanted if revision else {}

    def switching_off(self) -> list[str]:
        """When the flag that is off was turned off, if the log has that."""
        settings = self.state.settings
        if not settings or settings.scion:
            return []
        logged = self.store.log.last(settings.machine, ExperimentSet, self.until)
        return [f"The experiment was turned off at {stamp(logged)}."] if logged else []

    def restaging(self, bundle: Bundle | None = None) -> str:
        """The command that reads a bundle, or the templates, again."""
        if bundle and self.state.revision and bundle in self.state.revision.added:
            return f"plugkeep update {bundle.name} --agent {self.state.name}"
        return command(self.state, "provision", "start")

    def offer_return(self, told: Explanation, seq: int) -> None:
        """`seq` is the revision that lost it."""
        if revision := revision_at(self.store, self.state.name, seq - 1):
            told.lines.append(
                f"To have it back at once, return to revision {revision.revision}, undoing all since."
            )
            told.fixes.append(f"{command(self.state, 'rollback')} --to r{revision.revision}")


def worst(row: dict[str, Standing]) -> str:
    return min((standing.state for standing in row.values()), key=get_args(Word).index, default="dropped")


def across(row: dict[str, Standing]) -> str:
    """Such as "drifted in codex; in sync in claude, copilot"."""
    groups = {
        word: [harness for harness, cell in row.items() if cell.state == word] for word in get_args(Word)
    }
    return "; ".join(
        f"{_AS_ADJECTIVE.get(word, word)} in {', '.join(where)}" for word, where in groups.items() if where
    )
