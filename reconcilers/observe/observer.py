"""Observing one harness in one home. It changes nothing there, and decides nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from reconcilers.fs.home import describe
from reconcilers.observe import entry_facts
from reconcilers.observe.adoption import examine_claims, is_on_disk, kept_claims
from reconcilers.observe.findings import findings, gone_folders, path_at_fault, unreadable_veto
from reconcilers.observe.folder_facts import folder_facts, has_intruder
from reconcilers.observe.managed_dir import ManagedDir, managed_dirs
from reconcilers.observe.project_facts import require_announced, require_project
from reconcilers.observe.reserved_names import users_names
from reconcilers.observe.servers import RunningServers
from reconcilers.observe.statefiles import StateFiles
from reconcilers.plan.desired import Desired, Rendered
from reconcilers.target import Target
from store.errors import PlugkeepError, StoreError
from store.model.decision import Wanted
from store.model.installation import Installation
from store.model.observation import Finding, FolderFacts, Observation, PluginFacts, UsersNames
from store.text import printable
from store.tree import sha256

MAX_UNMANAGED = 500
_NO_FACTS = PluginFacts()


class _Plugin(NamedTuple):
    """What is known of a plugin before its files are looked at."""

    name: str
    installed: Installation | None
    wanted: Wanted | None
    written: list[Installation]  # all that may be on disk
    relabelled: bool  # it is installed under another layout hash than the wanted one
    settled: bool  # it is installed as wanted, and no step is unfinished
    newer: bool  # the home has a version that the log does not know


class Observer:
    """It first reads what the desired state depends on: the state file's claims, and the user's own names."""

    def __init__(
        self, target: Target, *, enabled: bool, cli_version: str | None = None, repair: bool = False
    ) -> None:
        self._target = target
        self.files = StateFiles(target)
        self.unreadable: list[str] = []  # errors in registries that we only consult
        bundles = target.journal.state.bundles_in(target.harness.name) if enabled else {}
        self.files.kept = kept_claims(target, self.files, bundles, repair=repair)
        version = cli_version or target.history.cli_version

        def desired(taken: UsersNames | None) -> Desired:
            return Desired(target.harness, target.paths, list(bundles.values()), version, taken)

        self.desired, self._names = users_names(target, self.files, desired)
        self.claims = examine_claims(target, self.files, self.desired)
        self._adopted = self.claims.adopted
        self._running = RunningServers(target)
        self._rendered: dict[str, Rendered] = {}
        self._folders: dict[str, tuple[object, list[ManagedDir]]] = {}

    def rendered(self, name: str) -> Rendered:
        if name not in self._rendered:
            files = self._target.files
            self._rendered[name] = self.desired.render(name, files, files.add_tree, self._marker(name))
        return self._rendered[name]

    def relabelled(self, name: str) -> Installation:
        """The wanted installation, with whatever the harness's CLI added to the one that is there."""
        wanted, installed = self.rendered(name).installation, self._target.history.installed[name]
        if caches := [folder for folder in installed.folders if folder.role == "cache"]:
            receipt = {"entries": installed.entries, "native_ref": installed.native_ref}
            return wanted.replace(folders=(*wanted.folders, *caches), **receipt)
        return wanted

    def _marker(self, name: str) -> bytes:
        """The plugin's marker, if it is as we or Scion wrote it. Empty otherwise."""
        target, marker = self._target, self._target.harness.ownership.marker
        written = [*target.history.written(name), *self._adopted.get(name, ())] if marker else []
        for folder in (folder for each in written for folder in each.folders[:1]):
            with suppress(OSError, PlugkeepError):
                node = target.files.tree(folder.tree).get(marker or "") if folder.tree else None
                content = node and target.home.read(f"{folder.path}/{marker}", follow=False)
                if node and content and sha256(content.data) == node.sha256:
                    return content.data
        return b""

    def folders(
        self, name: str, written: Sequence[Installation], wanted: Installation | None
    ) -> list[ManagedDir]:
        """As they were when they were first looked at."""
        key = [each.folders for each in written], wanted and wanted.folders
        if name not in self._folders or self._folders[name][0] != key:
            self._folders[name] = key, managed_dirs(self._target, written, wanted)
        return self._folders[name][1]

    def observe(self) -> Observation:
        seen = self._observe()
        return seen.replace(false_claims=tuple(self._false_claims(seen.plugins)))

    def observe_again(self, changed: Collection[str]) -> Observation:
        """After these plugins were worked on. The log has the adoptions by now, and the state file is ours."""
        self._adopted = {}
        for name in changed:
            self._folders.pop(name, None)
        return self._observe()

    def _observe(self) -> Observation:
        self._target.registries.refresh()
        ours = self._target.history.recorded | self._adopted.keys()
        looks = {name: self._look_at(name) for name in sorted(ours | self.desired.wanted.keys())}
        plugins = {name: facts for name, facts in looks.items() if facts != _NO_FACTS}
        return Observation(plugins=plugins, names=self._names, unmanaged=self._unmanaged(ours))

    def _look_at(self, name: str) -> PluginFacts:
        """A plugin that is settled and whole costs a `stat` for each file. The others get a closer look."""
        plugin = self._plugin(name)
        folders: Sequence[ManagedDir] = ()
        found: tuple[Finding, ...] = ()
        try:
            goal = self._goal(plugin)
            if goal and goal.folders:
                require_project(self._target)
            folders = self.folders(name, plugin.written, goal)
            found = self._findings(name, plugin.written, folders)
            if plugin.newer:
                return PluginFacts(findings=found, newer=True)
            if plugin.settled and not found and not self._is_contested(plugin, folders):
                return self._settled_facts(plugin, folders)
            return self._all_facts(plugin, folders, found)
        except (OSError, PlugkeepError) as error:
            if isinstance(error, StoreError) and self._regenerate(plugin):
                return self._look_at(name)
            seen = PluginFacts(
                findings=found, error=describe(error), error_path=path_at_fault(self._target, error)
            )
            with suppress(OSError, PlugkeepError):  # which of the findings are the user's edits
                seen = seen.replace(folders=_folder_facts(plugin, folders, None))
            return seen

    def _plugin(self, name: str) -> _Plugin:
        history = self._target.history
        installed, wanted = history.installed.get(name), self.desired.wanted.get(name)
        in_doubt = name in history.unfinished or name in self._adopted
        relabelled = bool(installed and wanted and installed.layout_hash != wanted.layout_hash)
        return _Plugin(
            name,
            installed,
            wanted,
            written=[*history.written(name), *self._adopted.get(name, ())],
            relabelled=relabelled,
            settled=bool(installed and wanted and not relabelled and not in_doubt),
            newer=bool(installed) and name in self.files.kept,
        )

    def _goal(self, plugin: _Plugin) -> Installation | None:
        """What its folders should hold. Rendering is slow, so the recorded installation is used where it will do."""
        if not plugin.wanted:
            return None
        if not plugin.settled and not plugin.newer:
            with suppress(StoreError):  # the findings are worth telling even if the staged files are lost
                return self.rendered(plugin.name).installation
        return plugin.installed

    def _is_contested(self, plugin: _Plugin, folders: Sequence[ManagedDir]) -> bool:
        return bool(entry_facts.namesakes(self._target, plugin.written, None, self._adopted)) or any(
            map(has_intruder, folders)
        )

    def _settled_facts(self, plugin: _Plugin, folders: Sequence[ManagedDir]) -> PluginFacts:
        assert plugin.installed
        aliased = any(folder.contents.aliases for folder in folders)
        return PluginFacts(
            switches=tuple(entry_facts.switches(self._target, plugin.name, plugin.installed)),
            aliased=aliased,
            running=aliased and self._running.of(plugin.written),
        )

    def _all_facts(
        self, plugin: _Plugin, folders: Sequence[ManagedDir], found: tuple[Finding, ...]
    ) -> PluginFacts:
        target, name, installed, written = self._target, plugin.name, plugin.installed, plugin.written
        rendered = self.rendered(name) if plugin.wanted else None
        goal = rendered.installation if rendered else None
        for installation in filter(None, (*written, goal)):
            self._check_registries(installation, vetoes_only=False)
        if goal:
            folders = self.folders(name, written, goal)
            require_announced(target, goal)
        aliased = any(folder.contents.aliases for folder in folders)
        equivalent = bool(installed and goal and installed.is_laid_out_as(self.relabelled(name)))
        is_changing = bool(installed) and not equivalent and not plugin.settled
        return PluginFacts(
            findings=found,
            gone=gone_folders(target, installed, found) if installed and found else (),
            folders=_folder_facts(plugin, folders, rendered),
            entries=tuple(entry_facts.users_keys(target, written, goal)) if goal else (),
            namesakes=entry_facts.namesakes(target, written, goal, self._adopted),
            switches=tuple(entry_facts.switches(target, name, goal)) if goal else (),
            aliased=aliased,
            running=(aliased or is_changing) and self._running.of(written),
            compared_with=goal.layout_hash if goal and plugin.relabelled else "",
            equivalent=equivalent and plugin.relabelled,
        )

    def _regenerate(self, plugin: _Plugin) -> bool:
        """Rendering gives the store back a generated tree that it has lost. Says whether to look again."""
        if plugin.wanted and plugin.name not in self._rendered:
            with suppress(OSError, PlugkeepError):
                self.rendered(plugin.name)
                self._folders.pop(plugin.name, None)
                return True
        return False

    def _findings(
        self, name: str, written: Sequence[Installation], folders: Sequence[ManagedDir]
    ) -> tuple[Finding, ...]:
        if installed := self._target.history.installed.get(name):
            self._check_registries(installed, vetoes_only=True)
            return findings(self._target, installed, folders)
        # Of an adopted copy, only the wanted content is known well enough to compare, and not its modes.
        wanted, copy = self.desired.wanted.get(name), written[-1] if written else None
        if not (wanted and copy and copy.adopted and copy.digest == wanted.digest):
            return ()
        known = copy.replace(folders=tuple(f for f in copy.folders if f.tree), data=None)
        return tuple(each for each in findings(self._target, known, folders) if each.kind != "mode-changed")

    def _check_registries(self, installation: Installation, *, vetoes_only: bool) -> None:
        """Raise for one that we would have to write and cannot read. Note one that we only consult."""
        for entry in installation.entries:
            if error := unreadable_veto(self._target, entry):
                self.unreadable.append(describe(error))
            elif not vetoes_only:
                self._target.registries.find(entry)

    def _unmanaged(self, ours: set[str]) -> tuple[str, ...]:
        if self._target.settings.project:  # they are the home's
            return ()
        with suppress(OSError, PlugkeepError):
            names = self._target.harness.unmanaged(self._target.registries, ours)
            return tuple(sorted({printable(name[:200]) for name in names})[:MAX_UNMANAGED])
        return self._target.history.observed.unmanaged  # unknown is not empty

    def _false_claims(self, seen: Mapping[str, PluginFacts]) -> Iterator[tuple[str, str]]:
        """Installs that the state or status file lists, and that neither the log nor the disk has."""
        files, history, real = self.files, self._target.history, set(self.files.kept)
        for name, (claimed, *_) in self._adopted.items():
            if is_on_disk(self._target, claimed):
                real.add(name)
            installed, amiss = history.installed.get(name), name in seen and seen[name].symptoms
            disproved = installed and not amiss and installed.digest != claimed.digest
            if name in files.claims and (disproved or name not in real):
                yield name, files.state
        recorded = history.recorded
        for name in files.listed_as_installed():
            if name not in recorded and name not in real:
                yield name, files.status


def _folder_facts(
    plugin: _Plugin, folders: Sequence[ManagedDir], rendered: Rendered | None
) -> tuple[FolderFacts, ...]:
    present = (folder for folder in folders if folder.info or folder.earlier)
    return tuple(folder_facts(each, plugin.name, rendered, output=not plugin.settled) for each in present)
