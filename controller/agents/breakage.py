"""Which skills and servers an edit to a bundle has broken. One that was simply deleted is not among them."""

from collections.abc import Iterator

from reconcilers.fs.paths import HomePaths
from reconcilers.harnesses import harness
from reconcilers.plan.desired import Desired
from store.model.bundle import Bundle, Skipped
from store.model.state import AgentState
from store.staged.stage import Stage
from store.tree import digest


def broken_parts(state: AgentState, old: Bundle, new: Bundle, stage: Stage) -> Iterator[Skipped]:
    """`old` is the agent's, and `stage` has the files of `new`."""
    if new.digest != old.source_digest:
        known = {(part.kind, part.name) for part in (*old.skipped, *old.restored)}
        yield from (part for part in new.skipped if (part.kind, part.name) not in known)
        yield from _misplaced(old, new, stage)
        yield from _refused(state, old, new, stage)


def _misplaced(old: Bundle, new: Bundle, stage: Stage) -> Iterator[Skipped]:
    lost = {skill.name for skill in old.skills} - {skill.name for skill in new.skills}
    lost -= {part.name for part in new.skipped if part.kind == "skill"}
    for path in stage.tree(new.digest) if lost else ():
        parts = path.split("/")
        if len(parts) > 2 and parts[0] == "skills" and parts[1] in lost and parts[-1].lower() == "skill.md":
            yield Skipped(kind="skill", name=parts[1], reason=f"its file must be skills/{parts[1]}/SKILL.md")


def _refused(state: AgentState, old: Bundle, new: Bundle, stage: Stage) -> Iterator[Skipped]:
    """Parts that are valid, but that a harness has now and would no longer load."""
    assert state.settings
    parts = {("skill", skill.name) for skill in old.skills} | {("server", name) for name in old.servers}
    for name in state.settings.harnesses:
        history = state.harness(name)
        if (installed := history.installed.get(old.name)) and not installed.adopted:
            loaded = parts - {(part.kind, part.name) for part in installed.skipped}
            desired = Desired(harness(name), HomePaths.of(state), [new], history.cli_version)
            for part in desired.render(new.name, stage, digest).installation.skipped:
                if (part.kind, part.name) in loaded:
                    yield part.replace(reason=f"{name} would not load it: {part.reason}")
