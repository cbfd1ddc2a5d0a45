"""What a user does to a plugin in its harness, worked out from the registry entries that it was installed with."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from reconcilers.config import entries, formats
from reconcilers.config.entries import Meaning
from store.model.installation import Entry, Installation


def disable(home: Path, installation: Installation) -> bool:
    """False if the harness has no switch for it."""
    opposites = list(filter(None, map(_opposite, installation.entries)))
    for entry in opposites:
        edit_registry(home, entry, partial(entries.added, entry=entry))
    return bool(opposites)


def unregister(home: Path, installation: Installation) -> bool:
    """Take out the entry that switches it on, which is the last. False if its folder is all that it has."""
    ours = [entry for entry in installation.entries if not entry.veto and entry.format != "text"]
    for entry in ours[-1:]:
        edit_registry(home, entry, partial(entries.removed, entry=entry, made=()))
    return bool(ours)


def register(home: Path, installation: Installation) -> bool:
    """Undo the other two."""
    ours = [entry for entry in installation.entries if entry.format != "text"]
    for entry in ours:
        edit_registry(home, entry, partial(entries.added, entry=entry))
    return bool(ours)


def edit_registry(home: Path, entry: Entry, change: Callable[[Meaning], Meaning]) -> None:
    """Change the file that `entry` is in."""
    assert entry.format != "text"
    file = home / entry.file
    data = file.read_bytes() if file.exists() else b""
    before = formats.parse(entry.format, data)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(formats.patch(entry.format, data, before, change(before)))


def _opposite(entry: Entry) -> Entry | None:
    """The entry that says no where this one says yes."""
    if entry.veto:
        return entry.replace(veto=False, value=True if entry.value is None else entry.value)
    if entry.value is True:
        return entry.replace(value=False)
    if isinstance(entry.value, dict) and entry.value.get("enabled") is True:
        return entry.replace(value=entry.value | {"enabled": False})
    return None
