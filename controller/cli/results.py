"""Running starts for a command, and showing what they and provisionings did."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from controller.agents.reconcile import Start, start
from controller.cli import output
from controller.cli.grouping import places
from controller.cli.options import this_host
from controller.cli.output import ABSENT, count, print_json, say, table, warn
from controller.hints import NO_AGENT_YET
from controller.history.wording import lack_in_words
from reconcilers.fs.host import Host
from reconcilers.report import Change, Report, converged
from reconcilers.wording import NOTHING_TO_INSTALL
from store.errors import HomeBusy
from store.notice import Notice
from store.store import Store
from store.text import some_of

if TYPE_CHECKING:  # a start does not need it
    from controller.agents.revisions import Revised


def start_and_show(
    store: Store,
    agents: Sequence[str],
    request: Start,
    *,
    as_json: bool,
    strict: bool = True,
    is_done: Callable[[Sequence[Report]], bool] = converged,
    host: Host | None = None,
) -> None:
    """With `strict`, exits 1 unless every agent now has exactly what it should."""
    host, results, failed = host or this_host(), [], False
    for done, agent in enumerate(agents):
        host.progress("starting", done, len(agents))
        try:
            reports = start(store, agent, request, host)
        except HomeBusy as busy:
            warn([f"{agent} was not started: {busy}"])
            failed = True
            continue
        failed |= strict and not is_done(reports)
        results.append(show_start(store, agent, reports, as_json=as_json))
    if as_json:
        print_json({"dry_run": store.dry_run, "agents": results})
    elif not agents:
        say(NO_AGENT_YET)
    if failed:
        raise click.exceptions.Exit(1)


def show_start(store: Store, agent: str, reports: Sequence[Report], *, as_json: bool) -> dict[str, Any]:
    """Prints the warnings and, unless `as_json`, the plugins that need a look and a summary. Gives the JSON form."""
    warnings, harnesses = warnings_of(reports), _harnesses(reports)
    warn(warnings, harnesses)
    if not as_json:
        _print_changes(store, agent, reports)
        lacks = _lacks(reports)
        output.say_causes(lacks if output.is_verbose() else output.not_yet_told(lacks), harnesses)
        summary = f"{agent}: {'; '.join(_summary(reports))}{_DRY_RUN * store.dry_run}"
        # The same command would have nothing left to do, and so nothing to note.
        output.conclude(summary, notes_in="--verbose" if store.dry_run else "`status -v`")
    return {
        "name": agent,
        "harnesses": {report.status.harness: report.status.to_dict() for report in reports},
        "changes": [_change_json(report, change) for report in reports for change in report.changes],
        "partial": [
            {
                "harness": report.status.harness,
                "plugin": plugin,
                "skipped": [skip.to_dict() for skip in skipped],
            }
            for report in reports
            for plugin, skipped in report.partial.items()
        ],
        "warnings": list(dict.fromkeys(warnings)),
    }


def warnings_of(reports: Sequence[Report]) -> list[str]:
    """With any repeats, each of which knows its own harness."""
    return [warning for report in reports for warning in report.warnings]


def show_revised(revised: "Revised", *, dry_run: bool) -> None:
    verdicts, bundles = revised.plugins(), revised.before.wanted | revised.after.wanted
    staged = count(len(revised.after.wanted), "plugin")
    if not revised.changed:
        output.conclude(f"{revised.agent}: revision {revised.after.revision} is unchanged, with {staged}")
        return
    output.conclude(
        f"{revised.agent}: revision {revised.after.revision}, with {staged}{_DRY_RUN * dry_run}", bold=True
    )
    if rows := [
        (name, bundles[name].version, verdict) for name, verdict in verdicts.items() if verdict != "unchanged"
    ]:
        table(("plugin", "version", "change"), rows)


def revised_json(revised: "Revised") -> dict[str, Any]:
    return {
        "name": revised.agent,
        "revision": revised.after.revision,
        "changed": revised.changed,
        "plugins": revised.plugins(),
        "warnings": revised.warnings,
    }


_DRY_RUN = " (dry run: nothing was written)"
_DONE = ("installed", "updated", "restored", "repaired", "removed")
_NAMED = 3  # in a summary; more are counted
_UNREMARKABLE = {*_DONE, "unchanged", ABSENT}


def _harnesses(reports: Sequence[Report]) -> list[str]:
    return [report.status.harness for report in reports]


def _print_changes(store: Store, agent: str, reports: Sequence[Report]) -> None:
    """The summary is enough for what went well, unless more was asked for."""
    changes = [{change.action.plugin: change for change in report.changes} for report in reports]
    versions = {name: change.version for each in changes for name, change in each.items()}
    rows = {
        (name, version): [
            _cell(report, each.get(name), name) for report, each in zip(reports, changes, strict=True)
        ]
        for name, version in versions.items()
    }
    if not (output.is_verbose() or store.dry_run):
        rows = {plugin: row for plugin, row in rows.items() if not _UNREMARKABLE.issuperset(row)}
    if rows:
        settings = store.settings(agent)
        say(f"{agent}{f' in {settings.project or settings.home}' if settings else ''}", bold=True)
        output.plugin_table(_harnesses(reports), rows)


def _summary(reports: Sequence[Report]) -> Iterator[str]:
    """What was done and where, and then how many plugins are left as they were, or not as wanted."""
    yield from (done := list(_done(reports)))
    changed = {change.action.plugin for report in reports for change in report.changes}
    installed = {name for report in reports for name in report.status.installed}
    if not done:
        yield _standing(reports)
    elif installed - changed:
        yield f"{len(installed - changed)} unchanged"
    troubles = Counter(word for _, word in dict.fromkeys(_troubles(reports, installed)))
    waiting = [report.status.harness for report in reports if report.awaiting_trust]
    for word, number in troubles.items():
        yield f"{number} {word}" + f" in {places(waiting, _harnesses(reports))}" * (word == "pending")


def _done(reports: Sequence[Report]) -> Iterator[str]:
    """Plugins are named together only if the same was done to them in the same harnesses."""
    harnesses = defaultdict(list)
    for report in reports:
        for change in report.changes:
            if _cell(report, change, change.action.plugin) in (*_DONE, "partial"):
                harnesses[change.result, change.action.plugin].append(report.status.harness)
    alike: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (result, plugin), where in harnesses.items():
        alike[result][places(where, _harnesses(reports))].append(plugin)
    for result, groups in alike.items():
        if len(groups) > _NAMED:
            groups = {"various harnesses": [plugin for group in groups.values() for plugin in group]}
        for place, plugins in groups.items():
            what = count(len(plugins), "plugin") if len(plugins) > _NAMED else some_of(plugins)
            yield f"{result} {what} {'from' if result == 'removed' else 'in'} {place}"


def _standing(reports: Sequence[Report]) -> str:
    everywhere = _harnesses(reports)
    if not all(report.converged for report in reports):
        return f"not all plugins are in place in {places(everywhere, everywhere)}"
    having = {
        report.status.harness: set(report.status.installed) for report in reports if report.status.installed
    }
    if installed := set().union(*having.values()):
        is_even = all(plugins == installed for plugins in having.values())
        where = places(list(having), everywhere) if is_even else "their harnesses"
        return f"{count(len(installed), 'plugin')} up to date in {where}"
    if any(report.awaiting_trust for report in reports):
        return "nothing is loaded yet"
    lacking = NOTHING_TO_INSTALL if any(report.empty for report in reports) else "no plugins"
    return f"{lacking} in {places(everywhere, everywhere)}"


def _troubles(reports: Sequence[Report], installed: set[str]) -> Iterator[tuple[str, str]]:
    """Plugins and their states. One that has nothing for only some harnesses is partial."""
    for report in reports:
        changes = {change.action.plugin: change for change in report.changes}
        yield from ((name, "partial") for name in report.partial)
        for name in (skip.name for skip in report.status.skipped):
            if (word := _cell(report, changes.get(name), name)) != NOTHING_TO_INSTALL:
                yield name, word
            elif installed:
                yield name, "partial" if name in installed else f"with {word}"


def _lacks(reports: Sequence[Report]) -> Iterator[Notice]:
    """Each skipped skill and server once. A start's warnings tell of a plugin that has nothing to install."""
    harnesses = defaultdict(list)
    for report in reports:
        for plugin, skipped in report.partial.items():
            for skip in skipped:
                harnesses[plugin, skip].append(report.status.harness)
    for (plugin, skip), where in harnesses.items():
        text = f"{plugin} is partial in {places(where, _harnesses(reports))}: {lack_in_words(skip)}"
        yield skip.notice(text, plugin, *where)


def _cell(report: Report, change: Change | None, plugin: str) -> str:
    if change and change.problem:
        return change.result
    if plugin in report.empty:
        return NOTHING_TO_INSTALL
    if plugin in report.awaiting_trust:
        return "pending"
    if any(skip.name == plugin for skip in report.status.skipped):  # the look afterwards found it faulty
        return "not loaded" if plugin in report.unloaded else "failed"
    if plugin in report.partial and (not change or change.result == "installed"):
        return "partial"
    return change.result if change else "unchanged" if plugin in report.status.installed else ABSENT


def _change_json(report: Report, change: Change) -> dict[str, Any]:
    return {
        "harness": report.status.harness,
        "plugin": change.action.plugin,
        "version": change.version,
        "action": change.action.kind,
        "result": _cell(report, change, change.action.plugin),
        "reason": change.problem or change.reason,
        "files": [
            {"folder": folder.path, "path": path, "fate": fate}
            for folder in change.action.folders
            for fate, paths in (("kept", folder.keep), ("saved", folder.save))
            for path in paths
        ],
        "restart": change.action.restart,
    }
