"""Which registry entries a batch of operations adds and drops, and writing them."""

import json
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reconcilers.apply.operation import Operation
from reconcilers.apply.saved import saved_warning, saving
from reconcilers.config import entries
from reconcilers.config.registries import RegistryError
from reconcilers.target import Target
from store.model.installation import Entry, Installation


class Edit(NamedTuple):
    """One write of one registry."""

    add: list[Entry]
    drop: list[Entry]
    saved: list[tuple[Operation, entries.Meaning]]  # the user's own keys in entries that they cannot stay in


class ConfigEdits:
    def __init__(self, target: Target, operations: Sequence[Operation], kept: Sequence[Installation]) -> None:
        """`kept` are installs that are not ours to change, with which ours may share entries."""
        self._kept = kept
        self._target = target
        self._registries = target.registries
        self._operations = operations
        self._by_file: dict[str, list[Operation]] = {}
        self._needed_by_failures: dict[int, set[Hashable]] = {}
        self._named: dict[Hashable, list[Entry]] = {}
        for plugin in target.history.recorded:
            for entry in (entry for each in target.history.written(plugin) for entry in each.entries):
                if entry.renamable:
                    self._named.setdefault(entries.identity(entry), []).append(entry)

    def check(self, operation: Operation) -> None:
        """Work out the operation's entries, and raise now if they could not be written."""
        unsealed = operation.rendered.layout.entries if operation.rendered else ()
        operation.add = list(filter(self._is_ours_to_write, unsealed))
        staying = set(map(entries.identity, operation.add))
        operation.drop = [
            entry
            for installation in operation.written
            for entry in installation.entries
            if not entry.veto
            and not entry.by_cli
            and entries.identity(entry) not in staying
            and self._is_there(entry)
        ]
        self._registries.check(operation.add, operation.drop)
        for file in {entry.file for entry in (*operation.add, *operation.drop)}:
            self._by_file.setdefault(file, []).append(operation)

    def fences(self) -> Iterator[tuple[str, list[Operation]]]:
        """Those of `files` that get a fence."""
        fenced = {entry.file for operation in self._operations for entry in operation.add if entry.fence}
        return ((file, concerned) for file, concerned in self.files() if file in fenced)

    def raise_fences(self, file: str) -> None:
        for operation in self._concerned(file):
            operation.touched = True
        if add := [entry for entry in self.collect(file).add if entry.fence]:
            self._registries.update(file, add, (), ())
            self._target.home.sync()

    def lowers_fence(self, file: str) -> bool:
        return any(
            entry.fence and entry.file == file for each in self._concerned(file) for entry in each.drop
        )

    def files(self) -> Iterator[tuple[str, list[Operation]]]:
        """Each file to write, with the operations that fail if it cannot be. Plugins come on last and go off first."""
        adding = [entry.file for operation in self._operations for entry in operation.add]
        dropping = [entry.file for operation in self._operations for entry in reversed(operation.drop)]
        for file in dict.fromkeys(adding + dropping):
            if concerned := self._concerned(file):
                yield file, concerned

    def collect(self, file: str) -> Edit:
        operations = self._concerned(file)
        leaving = [
            (operation, entry)
            for operation in operations
            for entry in operation.drop
            if entry.file == file and (entry.renamable or entries.identity(entry) not in self._needed())
        ]
        drop = [entry for _, entry in leaving]
        add: dict[Hashable, Entry] = {}
        for operation in operations:
            for entry in (entry for entry in operation.add if entry.file == file):
                if earlier := self._superseded(entry, drop):
                    drop.append(earlier)
                    if entry.path[-1] in operation.action.keeps_keys:
                        entry = entry.replace(value=entries.merged(self._keys(earlier), entry.value))
                    else:
                        leaving.append((operation, earlier))
                add[entries.identity(entry)] = entry
        saved = [(operation, keys) for operation, entry in leaving if (keys := self._keys(entry))]
        return Edit(list(add.values()), drop, saved)

    def write(self, file: str) -> None:
        edit, home = self.collect(file), self._target.home
        for operation, keys in edit.saved:
            with saving(home, f"{operation.plugin}-{self._target.harness.name}") as (saved, name):
                saved.create(name, [json.dumps(keys, indent=2, default=str, skipkeys=True).encode()], 0o600)
            operation.warnings.append(
                saved_warning(home, operation.plugin, [self.users_settings(file)], name)
            )
        if edit.add or edit.drop:
            self._registries.update(file, edit.add, edit.drop, self._target.history.scaffolding)

    @staticmethod
    def users_settings(file: str) -> str:
        return f"your settings for it in {file}"

    def _keys(self, entry: Entry) -> entries.Meaning:
        return entries.beyond(self._registries.find(entry), entry)

    def _concerned(self, file: str) -> list[Operation]:
        return [operation for operation in self._by_file.get(file, ()) if not operation.error]

    def _needed(self) -> set[Hashable]:
        """Entries that some plugin will still have after this batch."""
        failures = sum(bool(operation.error) for operation in self._operations)
        if failures not in self._needed_by_failures:
            self._needed_by_failures[failures] = set(map(entries.identity, self._staying()))
        return self._needed_by_failures[failures]

    def _staying(self) -> Iterator[Entry]:
        history = self._target.history
        moving = {operation.plugin: operation for operation in self._operations if not operation.error}
        staying = [each for name in history.recorded - moving.keys() for each in history.written(name)]
        staying += filter(None, (*self._kept, *(operation.wanted for operation in moving.values())))
        return (entry for each in staying for entry in each.entries)

    def _superseded(self, entry: Entry, dropped: Sequence[Entry]) -> Entry | None:
        """What we wrote under this name before. It goes first, or keys that it alone had would stay."""
        earlier = self._named.get(entries.identity(entry), ()) if entry.renamable else ()
        there = [
            each
            for each in earlier
            if each != entry.sealed() and each not in dropped and self._is_there(each)
        ]
        return there[0] if there else None

    def _is_ours_to_write(self, entry: Entry) -> bool:
        if not entry.veto:
            return not entry.by_cli
        with suppress(OSError, RegistryError):
            return bool(self._registries.fault(entry))
        return False

    def _is_there(self, entry: Entry) -> bool:
        found = self._registries.find(entry)
        if entry.renamable and not entry.mark:
            # The state file gave only its name. What the log knows of the same entry is more exact.
            known = self._named.get(entries.identity(entry), ())
            if any(each.mark and entries.bears_mark(found, each) for each in known):
                return False
        return entry.format == "text" or (found is not entries.ABSENT and entries.bears_mark(found, entry))
