"""Answering a hook: the start that Scion's container is waiting for."""

from dataclasses import replace

from controller.agents import reconcile
from controller.agents.locking import holding
from controller.scion import hook, installer, record_sync
from controller.scion.backfill import backfill, settings_of
from controller.scion.flag import hub_flag
from controller.scion.lifecycle import opened, read_lifecycle
from controller.scion.mailbox import Answer, HookRequest
from controller.scion.omissions import omissions
from reconcilers import engine
from reconcilers.fs.host import Host
from reconcilers.harnesses import harness
from reconcilers.observe.statefiles import StateFiles
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.journal import Journal
from store.store import Store

# Seconds after taking a request: no work begins after BUDGET, and all stops at CUT_OFF, while the hook still waits.
BUDGET, CUT_OFF = hook.BUDGET - 5, hook.BUDGET - 2
TOO_LATE = "the start could not wait any longer"


def answer(store: Store, agent: str, request: HookRequest, host: Host, taken_at: float) -> Answer:
    host = _with_deadline(host, taken_at + CUT_OFF)
    unknown = record_sync.sync_or_warn(store, agent)
    with holding(store, agent, timeout=taken_at + BUDGET - host.clock()) as journal:
        with opened(settings_of(journal), host) as home:
            lifecycle = replace(read_lifecycle(home), staged=request.staged)
        if not request.done:
            backfill(journal, lifecycle, host, request.mount)
        name, state = settings_of(journal).harnesses[0], journal.state
        if lifecycle.harness != name or (request.stage == "after" and not request.done):
            return Answer(done=False)
        if request.staged and not state.bundles_in(name):
            unknown = unknown or "agent plugins: this start has plugins that Scion's record does not list"
        # Where Scion has no installer, the last record that we could read is better than nothing.
        cannot_serve = unknown and (name in installer.SERVED or not state.record)
        enabled = request.staged and hub_flag(store) is not False
        if cannot_serve or installer.is_left_to_scion(harness(name), request.cli_version):
            return Answer(False, [unknown] if unknown else _lacking(journal, name, enabled, done=False))

        if request.done and _is_undisturbed(journal, name, enabled, host):
            return Answer(done=True)
        if host.clock() > taken_at + CUT_OFF:
            return Answer(False, [f"agent plugins: {TOO_LATE}"])
        order = engine.Request(
            enabled, "hook-after" if request.done else "hook", cli_version=request.cli_version
        )
        (report,) = reconcile.reconcile(
            journal, [name], order, max(taken_at + BUDGET - host.clock(), 0), host
        )
        all_skipped = report.status.skipped and not report.status.installed and name == "copilot"
        done = not all_skipped  # Scion's route may work where ours does not
        return Answer(
            done, list(dict.fromkeys(report.warnings + _lacking(journal, name, enabled, done=done)))
        )


def _lacking(journal: Journal, name: str, enabled: bool, *, done: bool) -> list[str]:
    return list(omissions(journal.state, name, journal.store.files, installed_by_us=done)) if enabled else []


def _is_undisturbed(journal: Journal, name: str, enabled: bool, host: Host) -> bool:
    """Whether Scion's provisioner left our installs as they were. If so, the first hook's status is restored."""
    with Target(journal, harness(name), host) as target:
        before, status, files = target.history.observed, target.history.status, StateFiles(target)
        if not status or engine.observe(target, enabled=enabled) != before:
            return False
        if installer.new_installs(target, files) or not files.claims.keys() >= set(status.installed):
            return False
        if files.load(files.status) != status.to_dict():
            files.write_status(status)
        return True


def _with_deadline(host: Host, deadline: float) -> Host:
    """A host that refuses changes after the deadline, when Scion's provisioner may be writing to the home."""

    def before_effect(operation: str, path: str) -> None:
        host.before_effect(operation, path)
        if host.clock() > deadline:
            raise PlugkeepError(TOO_LATE)

    return replace(host, before_effect=before_effect)
