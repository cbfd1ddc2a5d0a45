"""Observing one harness in one home. It changes nothing there."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from reconcilers import entries
from reconcilers.blueprint import Blueprint, Blueprints
from reconcilers.home import describe
from reconcilers.ownership import differences
from reconcilers.registries import RegistryError
from reconcilers.slot import Slot, is_update, slots
from reconcilers.statefiles import StateFiles
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.installation import Entry, Installation
from store.observation import Finding, Observation, Sighting
from store.text import printable, some_of

MAX_UNMANAGED = 500

_NOT_OURS = "exists and was not installed by Scion"


class Survey:
    """`adopted` are installations to count as ours although the log does not have them yet."""

    def __init__(
        self,
        target: Target,
        blueprints: Blueprints,
        adopted: Mapping[str, Sequence[Installation]],
        *,
        repair: bool = False,
    ) -> None:
        self.blueprints = blueprints
        self.warnings: list[str] = []
        self._target = target
        self._adopted = adopted
        self._repair = repair
        self._drawn: dict[str, Blueprint] = {}

    def blueprint(self, name: str) -> Blueprint:
        if name not in self._drawn:
            self._drawn[name] = self.blueprints.draw(name, self._target.files.add_tree)
        return self._drawn[name]

    def observe(self, files: StateFiles | None) -> Observation:
        """With `files`, what they claim is checked too."""
        self._target.registries.refresh()
        ours = self._target.history.recorded | self._adopted.keys()
        sightings = {name: self._look_at(name) for name in sorted(ours | self.blueprints.wanted.keys())}
        plugins = {name: seen for name, seen in sightings.items() if seen}
        return Observation(
            plugins=plugins,
            unmanaged=self._unmanaged(ours),
            false_claims=tuple(self._false_claims(files, plugins)) if files else (),
        )

    def _look_at(self, name: str) -> Sighting | None:
        history = self._target.history
        installed, wanted = history.installed.get(name), self.blueprints.wanted.get(name)
        written = [*history.written(name), *self._adopted.get(name, ())]
        findings: tuple[Finding, ...] = ()
        foreign = blocked = None
        try:
            current = slots(self._target, written, written[-1]) if written else []
            if installed:
                held = {slot.placed.path: slot for slot in current}
                findings = tuple(dict.fromkeys(self._findings(installed, held)))
            taken = self._intrusion(current) or self._namesake(written, written)
            settled = installed and wanted and installed.recipe == wanted.recipe and len(written) == 1
            if wanted and (findings or not settled):
                foreign, blocked = self._obstacles(name, written, taken)
            elif taken:
                foreign = self._giving_up(name, taken)
        except (OSError, PlugkeepError) as error:
            return Sighting(findings=findings, error=describe(error))
        return (
            Sighting(findings=findings, foreign=foreign, blocked=blocked)
            if findings or foreign or blocked
            else None
        )

    def _findings(self, installed: Installation, held: Mapping[str, Slot]) -> Iterator[Finding]:
        guarded = self._target.harness.tenancy.guarded
        for placed in installed.folders:
            slot, top = held[placed.path], posixpath.join(placed.path, placed.inner).rstrip("/")
            for stray in slot.copies.keys() - {placed.inner}:
                yield Finding(kind="stray", path=printable(f"{placed.path}/{stray}"))
            if placed.inner not in slot.copies:
                yield Finding(kind="edited" if slot.occupant == "other" else "missing", path=top)
                continue
            assert placed.tree
            found, tree = slot.copies[placed.inner], self._target.files.tree(placed.tree)
            pristine = placed.role == "source"
            for kind, path, users in sorted(
                differences(found, tree, slot.known, modes=placed.role != "cache")
            ):
                kept = users and not pristine and path not in guarded
                yield Finding(kind=kind, path=printable(f"{top}/{path}"), kept=kept)
            for path in sorted(found.keys() - tree.keys()) if pristine else ():
                yield Finding(kind="stray", path=printable(f"{top}/{path}"))
        for entry in installed.entries:
            if self._readable(entry) and (fault := self._target.registries.fault(entry)):
                yield Finding(kind=fault, path=entry.file)
        if installed.data and not self._target.home.has_folder(installed.data):
            yield Finding(kind="missing", path=installed.data)

    def _readable(self, entry: Entry) -> bool:
        """A registry that we only check for vetoes need not be readable for the plugin to load."""
        try:
            self._target.registries.find(entry)
        except (OSError, RegistryError) as error:
            if not entry.veto:
                raise
            self.warnings.append(f"agent plugins: cannot tell which are disabled: {describe(error)}")
            return False
        return True

    def _obstacles(
        self, name: str, written: list[Installation], taken: str | None
    ) -> tuple[str | None, str | None]:
        """Why the wanted plugin's place is someone else's, and why it may not be replaced."""
        blueprint = self.blueprint(name)
        planned = slots(self._target, written, blueprint.installation)
        for entry in blueprint.installation.entries:
            self._readable(entry)
        if name not in self._target.history.recorded and name not in self._adopted and taken:
            taken = f"{self._visible(written[-1].folders[0].path)} {_NOT_OURS}"
        taken = (
            blueprint.layout.refusal
            or taken
            or self._squatter(blueprint, planned)
            or self._namesake([blueprint.installation], written)
        )
        if taken:
            return self._giving_up(name, taken), None
        return None, self._blockage(name, blueprint.installation, planned)

    def _giving_up(self, name: str, why: str) -> str:
        had_it = name in self._target.history.recorded or name in self._adopted
        removal = "; removed only the files Scion installed" if had_it else ""
        return f"plugin {name} not installed for {self._target.harness.name}: {why}{removal}"

    def _intrusion(self, current: list[Slot]) -> str | None:
        """A sign that something else now lives in a folder of ours."""
        tenancy = self._target.harness.tenancy
        for slot in current:
            where = self._visible(slot.placed.path)
            if slot.occupant == "other":
                return f"{where} is no longer a directory"
            found = slot.copies.get("", {}) if slot.placed.role == "plugin" else {}
            for path in tenancy.intruders:
                if path in found:
                    return f"{where} now has its own {path}"
            if marker := tenancy.marker:
                holder = found.get(posixpath.dirname(marker))
                replaced = marker in found and not slot.known.owns(marker, found[marker]) and not self._repair
                if replaced or (holder and holder.kind != "entered"):
                    return f"{where}/{marker} is not the one Scion generated"
        return None

    def _squatter(self, blueprint: Blueprint, planned: list[Slot]) -> str | None:
        """Something in a place that we want and have no record of."""
        for folder, slot in zip(blueprint.layout.folders, planned, strict=False):
            if slot.earlier or not slot.occupant:
                continue
            found = slot.copies.get(folder.inner, {})
            identical = all(
                here.kind == "entered" or slot.known.owns(path, here)
                for path, here in found.items()
                if path in folder.tree
            ) and (folder.tree.keys() <= found.keys())
            allowed = folder.takeover == "always" or (folder.takeover == "identical" and identical)
            if slot.occupant == "other" or not allowed:
                return f"{self._visible(folder.path)} {_NOT_OURS}"
        return None

    def _namesake(self, checked: Sequence[Installation], written: Sequence[Installation]) -> str | None:
        """A user's own registry entry where one of ours belongs."""
        for entry in (entry for each in checked for entry in each.entries if entry.mark is not None):
            found = self._target.registries.find(entry)
            ours = (
                mine
                for each in written
                for mine in each.entries
                if entries.identity(mine) == entries.identity(entry)
            )
            if found is not entries.ABSENT and not any(entries.bears_mark(found, mine) for mine in ours):
                return f"its entry in {self._visible(entry.file)} {_NOT_OURS}"
        return None

    def _blockage(self, name: str, wanted: Installation, planned: list[Slot]) -> str | None:
        harness = self._target.harness
        if (
            not harness.tenancy.sticky
            or self._repair
            or not (name in self._target.history.recorded or name in self._adopted)
        ):
            return None
        update = is_update(self._target, name, wanted.digest) or any(
            each.digest != wanted.digest for each in self._adopted.get(name, ())
        )
        for slot in planned:
            fate = slot.sort_out("", slot.copies.get("", {}), slot.carrying(update=update, repair=False))
            if in_the_way := sorted(
                [*fate.displaced, *set(fate.carried).intersection(harness.tenancy.guarded)]
            ):
                return (
                    f"plugin {name} not updated for {harness.name}: files that Scion did not write are in the way in "
                    f"{self._visible(slot.placed.path)} ({some_of(in_the_way)}); move them away to update"
                )
        return None

    def _unmanaged(self, ours: set[str]) -> tuple[str, ...]:
        with suppress(OSError, PlugkeepError):
            names = self._target.harness.unmanaged(self._target.registries, ours)
            return tuple(sorted({printable(name[:200]) for name in names})[:MAX_UNMANAGED])
        return self._target.history.observed.unmanaged  # unknown is not empty

    def _false_claims(
        self, files: StateFiles, sightings: Mapping[str, Sighting]
    ) -> Iterator[tuple[str, str]]:
        """Claims beyond the log that the disk denies. What has drifted from the log is told file by file."""
        history, real = self._target.history, set()
        for name, installations in self._adopted.items():
            with suppress(OSError):
                if any(self._target.home.stat(folder.path) for folder in installations[0].folders):
                    real.add(name)
            installed = history.installed.get(name)
            disproved = installed and name not in sightings and installed.digest != installations[0].digest
            if name in files.claims and (disproved or name not in real):
                yield name, files.state
        for name in files.listed_as_installed():
            if name not in history.recorded and name not in real:
                yield name, files.status

    def _visible(self, path: str) -> str:
        return printable(self._target.site.visible(path))
