"""The kinds of source whose edits an agent can follow: templates, an added folder, and a manifest.

Live sync and `drift` both ask here what an edit would make of the agent, so they agree on why one is held back.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from reconcilers.fs.host import Host
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin, Skipped
from store.model.events import Provisioned
from store.model.state import AgentState
from store.staged.stage import Stage
from store.store import Store


class Unavailable(PlugkeepError):
    """What a source holds is unknown. That is no fault of its content, and never means that it is empty."""


class Reading(NamedTuple):
    stage: Stage  # has the bundles' files
    bundles: tuple[Bundle, ...]
    skipped: tuple[Skipped, ...] = ()  # optional plugins that failed
    warnings: tuple[str, ...] = ()
    unusable: tuple[Skipped, ...] = ()  # required entries that name a source outside their template


@dataclass(frozen=True)
class TemplateChain:
    folders: tuple[str, ...]  # parent first

    remote: ClassVar[bool] = False  # part of it is where no file watch can see

    def __str__(self) -> str:
        return f"template {self.folders[-1]}"

    @property
    def templates(self) -> tuple[str, ...]:
        """As the log has them. Each ends in its name."""
        return self.folders

    def version(self, host: Host) -> str:
        """Changes whenever the remote part does."""
        return ""

    def read(self, store: Store, stage: Stage, host: Host) -> Reading:
        from controller.bundles.templates import load_chain  # a start reads no source

        chain = load_chain(list(map(Path, self.folders)), stage)
        return Reading(stage, chain.bundles, chain.skipped, chain.warnings, chain.ignored)

    def remarks(self, reading: Reading) -> Iterable[str]:
        """What the user should know about where it was read."""
        return ()

    def staged(self, revision: Provisioned) -> tuple[Bundle, ...]:
        return revision.bundles

    def revised(self, state: AgentState, reading: Reading) -> Provisioned:
        """Raises if the edit broke something: a mistake must not uninstall a plugin unattended."""
        before = state.revision
        assert before
        lost = set(map(folder_of, before.bundles)) - set(map(folder_of, reading.bundles))
        broken = [skipped for skipped in reading.skipped if skipped not in before.skipped]
        if lost and broken:
            raise PlugkeepError(f"{self}: {broken[0].reason}")
        content = {
            "templates": self.templates,
            "bundles": reading.bundles,
            "skipped": reading.skipped,
            "warnings": reading.warnings,
        }
        return _carried_over(state, before.bundles, reading).replace(**content)


@dataclass(frozen=True)
class AddedFolder:
    path: str
    include: tuple[str, ...]
    pass_env: tuple[str, ...]
    plugin: str | None = None  # its name, where the folder offers several
    skills: tuple[str, ...] = ()

    remote: ClassVar[bool] = False

    def __str__(self) -> str:
        return f"folder {self.path}"

    @property
    def folders(self) -> tuple[str, ...]:
        return (self.path,)

    def version(self, host: Host) -> str:
        return ""

    def read(self, store: Store, stage: Stage, host: Host) -> Reading:
        from controller.formats.loading import load_folder  # a start reads no source

        origin = Origin(path=self.path, plugin=self.plugin)
        try:
            bundle = load_folder(
                Path(self.path),
                stage,
                origin,
                skills=self.skills,
                include=self.include,
                pass_env=self.pass_env,
            )
        except PlugkeepError as error:
            raise PlugkeepError(f"{self}: {error}") from None
        return Reading(stage, (bundle,))

    def staged(self, revision: Provisioned) -> tuple[Bundle, ...]:
        """The latest, if the folder was added again under a new name."""
        here = Origin(path=self.path, plugin=self.plugin)
        return tuple(each for each in revision.added if each.origin == here)[-1:]

    def revised(self, state: AgentState, reading: Reading) -> Provisioned:
        """Raises as `TemplateChain.revised` does. Nobody is there to agree to new variables or changed hooks."""
        # Only needed after an edit.
        from controller.sources.given import Given, with_agreements
        from controller.sources.variables import sent_elsewhere

        before = state.revision
        assert before
        (old,), (new,) = self.staged(before), reading.bundles
        if names := ", ".join(sent_elsewhere(old, new, reading.stage)):
            raise PlugkeepError(f"{self}: it would send your {names} to another host; `plugkeep update` asks")
        new, _ = with_agreements(new, old, Given())
        if new.digest == old.digest:  # with no edit, a plugin that 0.1.0 added gains no commands
            new = new.replace(parts=old.parts)
        if new.name == old.name:
            new = new.replace(replaces=old.replaces)
        elif new.name in before.wanted:
            raise PlugkeepError(
                f'{self}: its plugin is now named "{new.name}", as another of the agent\'s is'
            )
        added = tuple(new if each is old else each for each in before.added)
        return _carried_over(state, (old,), reading).replace(added=added)


@dataclass(frozen=True)
class FollowedFiles:
    """Files that only the agent's authority reads. Their edits need the user's consent, so none is staged live."""

    paths: tuple[str, ...]  # in one folder; the one that the user edits comes first
    command: str  # that takes an edit up

    remote: ClassVar[bool] = False

    def __str__(self) -> str:
        return self.paths[0]

    def version(self, host: Host) -> str:
        return ""


StagedSource = TemplateChain | AddedFolder
FollowedSource = StagedSource | FollowedFiles


def is_live(state: AgentState) -> bool:
    """Whether edits are staged for it. A rollback pauses that."""
    settings = state.settings
    return bool(state.managed and settings and settings.sync == "live" and not settings.paused)


def folder_of(bundle: Bundle) -> str:
    return os.path.join(bundle.origin.template or "", os.path.normpath(bundle.origin.path))


def _carried_over(state: AgentState, old: tuple[Bundle, ...], reading: Reading) -> Provisioned:
    """The revision, with scopes carried over to renamed plugins. Raises if the edit broke a skill or server."""
    from controller.agents.breakage import broken_parts  # only needed after an edit

    assert state.revision
    scopes = dict(state.revision.scopes)
    for earlier, bundle in _pairs(old, reading.bundles):
        if part := next(broken_parts(state, earlier, bundle, reading.stage), None):
            subject = f'{part.kind} "{part.name}": ' if part.name else ""
            raise PlugkeepError(f'plugin "{bundle.name}" in {folder_of(bundle)}: {subject}{part.reason}')
        if earlier.name in state.revision.scopes:
            scopes.setdefault(bundle.name, state.revision.scopes[earlier.name])
    return state.revision.replace(scopes=scopes)


def _pairs(old: tuple[Bundle, ...], new: Iterable[Bundle]) -> Iterator[tuple[Bundle, Bundle]]:
    """Pairs each new bundle with the old one of the same name, or else from the same folder."""
    by_name, by_folder = {each.name: each for each in old}, {folder_of(each): each for each in old}
    for bundle in new:
        if earlier := by_name.get(bundle.name) or by_folder.get(folder_of(bundle)):
            yield earlier, bundle
