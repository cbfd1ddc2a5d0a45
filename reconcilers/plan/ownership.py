"""What becomes of each folder, and of each file in it that is the user's."""

from collections.abc import Iterator
from typing import NamedTuple

from reconcilers.render.spec import OwnershipPolicy
from store.model.decision import FolderPlan, Keeping
from store.model.installation import Placed
from store.model.observation import FileFacts, FolderFacts, PluginFacts


class Occasion(NamedTuple):
    """What the fate of a user's file depends on, beside the file."""

    policy: OwnershipPolicy
    repair: bool = False
    update: bool = False  # other content replaces the copy that is in use
    new_source: bool = False  # and it comes from somewhere else
    restore: bool = False  # the wanted version is there already, but damaged
    running: bool = False  # one of its servers is


def is_kept(file: FileFacts, keeping: Keeping | None) -> bool:
    """Whether it stays with the plugin. What does not is saved aside."""
    if not keeping or file.wanted == "other":
        return False
    if file.wanted == "same":
        return keeping.edits and file.regular and file.loads
    return keeping.orphans if file.written else keeping.output


def stays(file: FileFacts, folder: FolderFacts, occasion: Occasion) -> bool:
    """As `is_kept`, for a file that was observed. The plugin cannot do with an edit of a guarded one."""
    return file.path not in occasion.policy.guarded and is_kept(file, keeping_in(folder, occasion))


def keeping_in(folder: FolderFacts, occasion: Occasion) -> Keeping | None:
    if folder.wanted == "no" or folder.written == "unknown" or folder.role == "source":
        return None
    if occasion.new_source:
        return None  # the user's files may hold keys that were meant for another author's plugin
    sticky = occasion.policy.sticky
    return Keeping(
        output=True, edits=not occasion.repair and not (sticky and occasion.update), orphans=sticky
    )


def for_install(folder: FolderFacts, occasion: Occasion, interrupted: FolderPlan | None) -> FolderPlan:
    save = tuple(file.path for file in folder.files if not stays(file, folder, occasion))
    if interrupted and interrupted.how == "update" and not folder.occupant:
        save = interrupted.save  # a run was killed between two renames, so its files are out of sight
    return FolderPlan(
        path=folder.path,
        how="update" if folder.wanted == "here" else "retire",
        keep=tuple(file.path for file in folder.files if stays(file, folder, occasion)),
        save=save,
        keeping=keeping_in(folder, occasion),
        together=not occasion.restore and not _is_being_written(folder, occasion),
    )


def _is_being_written(folder: FolderFacts, occasion: Occasion) -> bool:
    """A server that makes and renames files among ours would lose track of them if a mirror took the folder's place."""
    has_output = any(file.regular and not file.written for file in folder.files)
    return occasion.running and folder.role == "plugin" and has_output


def for_removal(folder: FolderFacts, policy: OwnershipPolicy, *, giving_up: bool = False) -> FolderPlan:
    theirs = tuple(file.path for file in folder.files)
    if giving_up and (folder.recopied or folder.role == "cache"):  # it may be the user's own copy by now
        return FolderPlan(path=folder.path, how="leave", keep=theirs)
    shared = giving_up and folder.role == "plugin" and bool(policy.marker or policy.intruders)
    if policy.sticky or shared:
        return FolderPlan(path=folder.path, how="prune", keep=theirs)
    return FolderPlan(path=folder.path, how="retire", save=theirs)


def for_unseen(folder: Placed, *, wanted: bool) -> FolderPlan:
    """For a folder that was not there when the plan was made, or in which a run of release 0.1.0 was killed."""
    keeping = Keeping(output=True, edits=True) if folder.role != "source" else None
    return FolderPlan(path=folder.path, how="update" if wanted else "retire", keeping=keeping)


def kept_edits(facts: PluginFacts, occasion: Occasion) -> Iterator[str]:
    """The paths, in the home, of the edits that are no reason to install again."""
    for folder in facts.folders:
        for file in folder.files:
            if file.written and stays(file, folder, occasion):
                yield "/".join(filter(None, (folder.path, folder.inner, file.path)))
