"""Scion's own installer: which starts are left to it, and recording what it did."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import ValidationError

from controller.scion.mailbox import BURST, SECONDS_EACH
from reconcilers.observe.adoption import adoptable
from reconcilers.observe.statefiles import MAX_CLAIMS, StateFiles
from reconcilers.plan.desired import Desired
from reconcilers.render.spec import Harness
from reconcilers.render.versions import first_version, older
from reconcilers.target import Target
from store.db.rows import timestamp
from store.model.bundle import PLUGIN_NAME
from store.model.decision import Skip, Status
from store.model.events import Adopted, Installed, Removed, Started
from store.model.installation import Installation
from store.text import printable

SERVED = ("codex", "copilot", "claude", "muse-code")
TRIGGER = "scion"

_NAME = re.compile(PLUGIN_NAME)
_TIME = re.compile(r"[0-9T:.+Z-]{20,35}")


def is_left_to_scion(harness: Harness, cli_version: str | None) -> bool:
    if harness.name == "copilot":
        return not cli_version or harness.route(cli_version) == "direct"
    return harness.name in SERVED and bool(harness.installer or older(cli_version, harness.minimum))


def new_installs(target: Target, files: StateFiles) -> dict[str, list[Installation]]:
    """What the state file lists and the log does not."""
    bundles = list(target.journal.state.bundles.values())
    desired = Desired(target.harness, target.paths, bundles, target.history.cli_version)
    return adoptable(target, files, desired)


def record_start(target: Target) -> None:
    """If the status file is not one that the log knows, Scion has handled a start by itself."""
    if target.harness.name not in SERVED:
        return
    name, files, known = target.harness.name, StateFiles(target), target.history.status
    document = files.load(files.status)
    status = _status(name, document)
    if not status or (known and (status == known or document == known.to_dict())):
        return
    if _is_flooding(target):
        return
    adopted = new_installs(target, files)
    for_good = is_left_to_scion(target.harness, status.cli_version or target.history.cli_version)
    for plugin in sorted(target.history.recorded):
        dropped = plugin not in files.claims and plugin not in status.installed
        if _is_replaced(target, plugin, adopted.get(plugin, [])) or (dropped and _is_gone(target, plugin)):
            target.journal.record(Removed(harness=name, plugin=plugin))
    for plugin, installations in adopted.items():
        for installation in installations:
            target.journal.record(Adopted(harness=name, plugin=plugin, installation=installation))
        if for_good and (copied := _as_copied(target, plugin, installations[-1])):
            target.journal.record(Installed(harness=name, plugin=plugin, installation=copied))
    enabled = bool(status.installed or status.skipped or not target.journal.state.bundles_in(name))
    target.journal.record(Started(harness=name, trigger=TRIGGER, enabled=enabled, status=status))


def _is_flooding(target: Target) -> bool:
    """An agent can rewrite its status file at will, so logging it has the same rate limit as its requests."""
    log, agent = target.journal.store.log, target.journal.state.name
    latest = list(log.read(agent, types=[Started], newest_first=True, limit=BURST))
    since = datetime.now(UTC) - timedelta(seconds=BURST * SECONDS_EACH)
    return len(latest) == BURST and latest[-1].at > timestamp(since)


def _as_copied(target: Target, plugin: str, adopted: Installation) -> Installation | None:
    """What the CLI copied, for an install that stays Scion's, so that drift from it can be detected."""
    places = {folder.path for folder in adopted.folders}
    if (
        target.harness.itemised
        or not target.files.has_tree(adopted.digest)
        or not _is_gone(target, plugin, places)
    ):
        return None
    folders = tuple(each.replace(tree=adopted.digest) for each in adopted.folders if each.role != "source")
    return adopted.replace(folders=folders, data=None) if folders else None


def _is_replaced(target: Target, plugin: str, adopted: list[Installation]) -> bool:
    """Scion updates by removing and installing. What it did not reach, such as a live marketplace, stays ours."""
    written = target.history.written(plugin)
    places = {folder.path for each in adopted for folder in each.folders}
    updated = any(each.digest != written[-1].digest for each in adopted) if written else False
    return updated and _is_gone(target, plugin, but=places)


def _is_gone(target: Target, plugin: str, but: set[str] | None = None) -> bool:
    paths = {folder.path for each in target.history.written(plugin) for folder in each.folders}
    with suppress(OSError):
        return not any(map(target.home.stat, paths - (but or set())))
    return False


def _status(harness: str, document: dict[str, Any] | None) -> Status | None:
    """Only what is well-formed and bounded may reach the log."""
    try:
        claimed = Status.from_dict(document)
    except ValidationError:
        return None

    def names(listed: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(filter(_NAME.fullmatch, listed[:MAX_CLAIMS]))

    return Status(
        harness=harness,
        cli_version=first_version(claimed.cli_version or ""),
        installed=names(claimed.installed),
        stale=names(claimed.stale),
        removed=names(claimed.removed),
        skipped=tuple(
            Skip(name=skip.name, reason=printable(skip.reason[:600]))
            for skip in claimed.skipped[:MAX_CLAIMS]
            if _NAME.fullmatch(skip.name)
        ),
        updated_at=claimed.updated_at if _TIME.fullmatch(claimed.updated_at or "") else None,
    )
