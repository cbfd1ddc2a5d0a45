"""The whole decision of a start, from values alone: no clock and no disk, so that any start can be replayed."""

from collections.abc import Iterator, Sequence

from reconcilers.plan import conflicts, ownership
from reconcilers.plan.ownership import Occasion
from reconcilers.render.spec import Harness
from reconcilers.render.versions import older
from store.model.decision import Action, Circumstances, Conflict, FolderPlan, Hindrance, Need, Wanted
from store.model.observation import PluginFacts
from store.model.state import HarnessState


def plan(
    harness: Harness, desired: Sequence[Wanted], history: HarnessState, circumstances: Circumstances
) -> tuple[Action, ...]:
    """At most one action for each plugin, in the order in which to take them. The facts are `history.observed`."""
    wanted, handled = {plugin.name: plugin for plugin in desired}, set(circumstances.handled)
    unsettled = (plugin.name for plugin in desired if not _is_settled(plugin, history))
    needed = (
        _Case(harness, name, wanted.get(name), history, circumstances.repair).action()
        for name in [*sorted(history.recorded - wanted.keys()), *unsettled]
        if name not in handled
    )
    # The longest deferred go first and the failing last, so that none starves. The sort is stable.
    actions = sorted(
        filter(None, needed),
        key=lambda action: (-history.deferrals.get(action.plugin, 0), history.failures.get(action.plugin, 0)),
    )
    if refused := refusal(harness, circumstances):
        quote = circumstances.refusal or ""
        return tuple(_deferred(each, "refused", refused, quote) for each in actions if each.kind != "tidy")
    if circumstances.spent < circumstances.budget:
        return tuple(actions)
    # A budget above zero always allows one step, even if it is already spent.
    work = [action for action in actions if has_effect(action, history)]
    late = {action.plugin for action in work[bool(circumstances.budget and not handled) :]}
    return tuple(_deferred(action, "budget") if action.plugin in late else action for action in actions)


def refusal(harness: Harness, circumstances: Circumstances) -> Conflict | None:
    """Why this harness may not be changed at all."""
    if circumstances.refusal:
        return Conflict(kind="harness-config")
    if harness.installer and circumstances.mounted:
        return Conflict(kind="mounted")
    return Conflict(kind="too-old") if older(circumstances.cli_version, harness.minimum) else None


def has_effect(action: Action, history: HarnessState) -> bool:
    """Whether it changes the home. Giving up a place that was never ours does not."""
    if action.kind == "give-up":
        return action.plugin in history.installed or action.plugin in history.unfinished
    return action.kind in ("install", "remove")


def _is_settled(wanted: Wanted, history: HarnessState) -> bool:
    """Installed as wanted, with nothing else known of it. Most are, and need no `_Case`."""
    name = wanted.name
    copy = history.installed.get(name)
    if not copy or copy.adopted or wanted.name_taken:
        return False
    is_current = copy.layout_hash == wanted.layout_hash and copy.digest == wanted.digest
    return is_current and name not in history.unfinished and name not in history.observed.plugins


def _deferred(action: Action, cause: Hindrance, conflict: Conflict | None = None, quote: str = "") -> Action:
    unmet = action.need
    return Action(
        kind="defer", plugin=action.plugin, cause=cause, instead_of=unmet, conflict=conflict, quote=quote
    )


class _Case:
    """One plugin, with all that is known of it."""

    def __init__(
        self, harness: Harness, name: str, wanted: Wanted | None, history: HarnessState, repair: bool
    ) -> None:
        self._name = name
        self._wanted = wanted
        self._history = history
        self._facts = history.observed.plugins.get(name) or PluginFacts()
        self._ours = name in history.installed or name in history.unfinished
        self._interrupted = history.interrupted.get(name, ())
        self._occasion = Occasion(harness.ownership, repair)
        if wanted and self._replaces_other_content(wanted):
            sources = {each.source for each in history.written(name)} - {"", wanted.source}
            self._occasion = self._occasion._replace(update=True, new_source=bool(sources))

    def action(self) -> Action | None:
        name, facts, need = self._name, self._facts, self._need()
        if facts.error:
            return Action(kind="defer", plugin=name, cause="unreadable", instead_of=need, quote=facts.error)
        if conflict := self._foreign():
            return self._give_up(need, conflict)
        if not need:
            return None
        if need in ("equivalent", "alias"):
            return Action(kind="tidy", plugin=name, cause=need)
        if need == "unwanted":
            folders = tuple(ownership.for_removal(folder, self._occasion.policy) for folder in facts.folders)
            return Action(kind="remove", plugin=name, cause=need, folders=folders, restart=facts.running)
        if self._ours and (conflict := conflicts.blocked(facts, self._occasion, self._interrupted)):
            quote = (facts.verdict and facts.verdict.blocked) or ""
            return Action(
                kind="defer", plugin=name, cause="blocked", instead_of=need, conflict=conflict, quote=quote
            )
        return self._install(need)

    def _need(self) -> Need | None:
        wanted, facts, copy = self._wanted, self._facts, self._history.present(self._name)
        if not wanted:
            return "unwanted"
        if copy and copy.digest != wanted.digest:
            return "changed"
        if (intents := self._history.unfinished.get(self._name)) is not None:
            return "adopted" if intents and intents[-1].adopted else "unfinished"
        if not copy:
            return "new"
        if copy.adopted:
            return "adopted"
        relabelled = copy.layout_hash != wanted.layout_hash
        if relabelled and not (facts.equivalent and facts.compared_with == wanted.layout_hash):
            return "layout"
        kept = set(ownership.kept_edits(facts, self._occasion._replace(repair=False)))
        if self._occasion.repair and any(finding.path in kept for finding in facts.findings):
            return "repair"
        if any(finding.path not in kept for finding in facts.findings):
            return "drift"
        if relabelled:
            return "equivalent"
        return "alias" if facts.aliased and not facts.running else None

    def _foreign(self) -> Conflict | None:
        if self._wanted and self._wanted.name_taken:
            return Conflict(kind="skill-name")
        return conflicts.foreign(self._facts, self._occasion, ours=self._ours)

    def _give_up(self, need: Need | None, conflict: Conflict) -> Action:
        facts, policy = self._facts, self._occasion.policy
        written = (folder for folder in facts.folders if self._ours and folder.written != "no")
        return Action(
            kind="give-up",
            plugin=self._name,
            cause="foreign",
            instead_of=need,
            conflict=conflict,
            folders=tuple(ownership.for_removal(folder, policy, giving_up=True) for folder in written),
            quote=(facts.verdict and facts.verdict.foreign) or "",
        )

    def _install(self, need: Need) -> Action:
        facts = self._facts
        occasion = self._occasion._replace(restore=need in ("drift", "repair"), running=facts.running)
        kept = set(ownership.kept_edits(facts, occasion))
        faults = (each.kind for each in facts.findings if occasion.restore and each.path not in kept)
        return Action(
            kind="install",
            plugin=self._name,
            cause=need,
            faults=tuple(dict.fromkeys(faults)),
            folders=tuple(self._folder_plans(occasion)),
            # The user's own keys may be credentials, so they stay only where the same party would get them.
            keeps_keys=tuple(
                each.name for each in facts.entries if each.same_recipient or not occasion.update
            ),
            restart=facts.running and not occasion.restore,
        )

    def _folder_plans(self, occasion: Occasion) -> Iterator[FolderPlan]:
        folders = self._facts.folders
        interrupted = {each.path: each for each in self._interrupted}
        # A plugin with nothing left for this harness wants no folder, and goes as at a removal.
        stays = any(folder.wanted != "no" for folder in folders)
        for folder in folders:
            if stays:
                yield ownership.for_install(folder, occasion, interrupted.get(folder.path))
            else:
                yield ownership.for_removal(folder, occasion.policy)

    def _replaces_other_content(self, wanted: Wanted) -> bool:
        """Leftovers do not count, since they are not in use."""
        intents = self._history.unfinished.get(self._name, [])
        in_use = [self._history.installed.get(self._name) or next(iter(intents), None)]
        in_use += (each for each in intents if each.adopted)
        return any(each and each.digest != wanted.digest for each in in_use)
