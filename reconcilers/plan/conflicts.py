"""When a plugin's place is someone else's, and when it may not be replaced."""

from collections.abc import Iterator, Sequence

from reconcilers.plan.ownership import Occasion, stays
from store.model.decision import Conflict, FolderPlan
from store.model.observation import FolderFacts, PluginFacts


def foreign(facts: PluginFacts, occasion: Occasion, *, ours: bool) -> Conflict | None:
    """Why to give the plugin up. It is `ours` unless the log has nothing of it, or only its leftovers."""
    if facts.verdict and facts.verdict.foreign:
        return Conflict(kind="recorded")
    for folder in facts.folders:
        if folder.written != "no" and (intrusion := _intrusion(folder, occasion, ours)):
            return intrusion if ours else Conflict(kind="occupied", path=folder.path)
    for folder in facts.folders:
        if folder.written == "no" and not _may_take_over(folder):
            return Conflict(kind="occupied", path=folder.path)
    return next((Conflict(kind="namesake", path=file) for file in facts.namesakes), None)


def blocked(
    facts: PluginFacts, occasion: Occasion, interrupted: Sequence[FolderPlan] = ()
) -> Conflict | None:
    """Why to leave the copy that is there as it is. A repair overrides each of these.

    Files that an `interrupted` repair was saving aside may be half moved, so that step is finished.
    """
    if occasion.repair:
        return None
    if facts.verdict and facts.verdict.blocked:
        return Conflict(kind="recorded")
    if facts.newer:
        return Conflict(kind="newer")
    for folder in facts.folders if occasion.policy.sticky else ():
        leaving = {path for plan in interrupted if plan.path == folder.path for path in plan.save}
        in_the_way = _in_the_way(folder, occasion._replace(new_source=False))
        if files := tuple(path for path in in_the_way if path not in leaving):
            return Conflict(kind="files", path=folder.path, files=files)
    return None


def _intrusion(folder: FolderFacts, occasion: Occasion, ours: bool) -> Conflict | None:
    """A sign that something else now lives in a folder of ours."""
    if folder.occupant == "other":
        return Conflict(kind="not-a-folder", path=folder.path)
    if folder.intruders:
        return Conflict(kind="intruder", path=folder.path, files=folder.intruders[:1])
    if folder.marker in (None, "damaged") or folder.witnessed:
        return None
    if occasion.repair and (folder.marker == "edited" or (folder.marker == "renamed" and ours)):
        return None
    return Conflict(kind="marker", path=folder.path, files=(occasion.policy.marker or "",))


def _may_take_over(folder: FolderFacts) -> bool:
    if folder.occupant != "folder":
        return False
    return folder.takeover == "always" or (folder.takeover == "identical" and folder.identical)


def _in_the_way(folder: FolderFacts, occasion: Occasion) -> Iterator[str]:
    """In a sticky folder no file of the user's moves, unless it stops the plugin from loading."""
    for file in folder.files if folder.wanted != "no" else ():
        if file.loads and not stays(file, folder, occasion):
            yield file.path
