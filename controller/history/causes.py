"""What lies behind a fault, as a value. Faults that have one cause are told together, in an agent and across agents."""

from typing import Literal, NamedTuple

from controller.agents.authority import authority_of
from reconcilers import harnesses
from reconcilers.fs.paths import GIT, PROJECT
from reconcilers.plan.outlook import Outlook
from reconcilers.plan.planner import refusal
from reconcilers.wording import NOTHING_TO_INSTALL, OUT_OF_TIME, Wording
from store.model.decision import Circumstances
from store.model.observation import PluginFacts
from store.model.state import AgentState

Fault = tuple[str, str | None]  # a kind of drift, and a path
Key = tuple[str, str]

Kind = Literal[
    # These may hold for many plugins at once.
    "unreadable", "home-gone", "project-gone", "folder-gone", "unregistered", "disabled", "false-claim",
    "switched-off", "untrusted", "refused", "failed", "out-of-time", "not-started", "source-rejected",
    "flag-off",
    # These are one plugin's own.
    "missing", "altered", "displaced", "source-changed", "invalid", "lacking", "dropped",
]  # fmt: skip

# Each is true of any number of plugins, in any home.
_WORDS: dict[Kind, str] = {
    "unreadable": "{subject} cannot be read",
    "home-gone": "the home is gone",
    "project-gone": "the project is gone",
    "folder-gone": "the folder {subject} is gone",
    "unregistered": "entries are missing from {subject}",
    "disabled": "disabled in {subject}",
    "false-claim": "{subject} claims what the disk denies",
    "switched-off": "not loaded, because of {subject}",
    "untrusted": "{subject} does not trust the project yet",
    "out-of-time": "the last start ran out of time",
    "not-started": "what is staged waits for the next start",
    "missing": "installed files are missing",
    "altered": "installed files were changed",
    "displaced": "something else is in the way",
    "source-changed": "the source has changed since staging",
    "dropped": "no longer wanted",
}
_IN_A_REGISTRY: dict[str, Kind] = {
    "unregistered": "unregistered",
    "disabled": "disabled",
    "false-claim": "false-claim",
}
_IN_ITS_FILES: dict[str, Kind] = {
    "missing": "missing",
    "edited": "altered",
    "mode-changed": "altered",
    "stray": "altered",
    "foreign": "displaced",
}


class Cause(NamedTuple):
    kind: Kind
    subject: str = ""  # by kind: a path from the home, a setting, a harness or a plugin
    detail: str = (
        ""  # all that is known of it in one home, such as a parser's error with the file's full path
    )

    @property
    def key(self) -> Key:
        """Equal for the same cause, also in another agent."""
        return self.kind, self.subject or self.detail

    @property
    def is_in_the_way(self) -> bool:
        """Whether a start may fail to fix it."""
        return self.kind in ("unreadable", "project-gone", "switched-off", "refused", "failed", "displaced")

    @property
    def words(self) -> str:
        return self.detail or self.in_general

    @property
    def in_general(self) -> str:
        """For several agents, so without what differs from home to home."""
        is_all_there_is = self.kind not in _WORDS or (self.detail and not self.subject)
        return self.detail if is_all_there_is else _WORDS[self.kind].format(subject=self.subject)

    @property
    def path(self) -> str | None:
        """The one file or folder that is at fault, where the plugins' own paths would only mislead."""
        if self.kind == "home-gone":
            return "."
        return self.subject or None if self.kind in ("unreadable", "project-gone", "folder-gone") else None


def cause_of(state: AgentState, outlook: Outlook, plugin: str, fault: Fault) -> Cause:
    kind, path = fault
    facts = outlook.history.observed.plugins.get(plugin)
    if facts and facts.error_path == PROJECT and (gone := hindrance(state, outlook, plugin)):
        return gone
    if kind == "not-loaded" and facts:
        switch = next(each for each in facts.switches if each.kind == "plugin")
        setting = f"{switch.setting} in {switch.file}" if switch.file else switch.setting
        return Cause("switched-off", setting, f"not loaded: {_wording(state, outlook).unloaded(facts)}")
    if facts and path and kind in ("missing", "unregistered") and (gone := _gone_above(facts, path)):
        return gone
    is_found = bool(facts and facts.findings and outlook.history.present(plugin))
    if kind in _IN_A_REGISTRY:
        return Cause(_IN_A_REGISTRY[kind], path or "")
    if kind in _IN_ITS_FILES and (is_found or kind != "missing"):
        return Cause(_IN_ITS_FILES[kind], plugin)
    return hindrance(state, outlook, plugin) or Cause("not-started")


def rejection(error: str) -> Cause:
    """It goes by the error, since agents with different templates may share the one that is broken."""
    return Cause("source-rejected", detail=f"an edit of the source is rejected: {error}")


def hindrance(state: AgentState, outlook: Outlook, plugin: str) -> Cause | None:
    """What stands in a start's way, by its plan, or else what stopped the last one."""
    history, action = outlook.history, outlook.start.get(plugin)
    if action and action.cause == "unreadable":
        path = history.observed.plugins[plugin].error_path
        return Cause("project-gone" if path == PROJECT else "unreadable", path, action.quote)
    if action and action.cause in ("foreign", "blocked"):
        return Cause("displaced", plugin)
    if not (action and (excuse := last_excuse(state, outlook.harness.name, plugin))):
        return None
    if _is_refused(state, outlook.harness.name):
        return Cause("refused", detail=excuse)
    if excuse.startswith(OUT_OF_TIME):
        return Cause("out-of-time")
    return Cause("failed", detail=f"the last start failed: {excuse}") if plugin in history.failures else None


def last_excuse(state: AgentState, harness: str, plugin: str) -> str | None:
    """Why the last start failed to do it, unless it has been staged anew or looked different since.

    What was in its way is left to today's plan, which knows whether it still is. An owner's start has no plan.
    """
    status, trail = state.harness(harness).status, state.trail
    news = max(trail.staged.get(plugin, 0), *trail.turns_of(harness, plugin)[-1:], 0)
    if not status or news > trail.started.get(harness, 0):
        return None
    excuse = next((skip.reason for skip in status.skipped if skip.name == plugin), None)
    if not excuse or excuse.startswith(NOTHING_TO_INSTALL):
        return None
    is_unplanned = plugin in state.harness(harness).failures or authority_of(state.settings).owner
    return excuse if is_unplanned or excuse.startswith(OUT_OF_TIME) or _is_refused(state, harness) else None


def _gone_above(facts: PluginFacts, path: str) -> Cause | None:
    if folder := next((each for each in facts.gone if path.startswith(f"{each}/")), None):
        return Cause("folder-gone", folder)
    return Cause("home-gone") if "." in facts.gone and not path.startswith(("/", PROJECT, GIT)) else None


def _is_refused(state: AgentState, name: str) -> bool:
    assert state.settings
    support = state.settings.support
    last_known = Circumstances(
        budget=1,
        cli_version=state.harness(name).cli_version,
        mounted=bool(state.settings.mount),
        refusal=support.refusal if support and support.harness == name else None,
    )
    return refusal(harnesses.harness(name), last_known) is not None


def _wording(state: AgentState, outlook: Outlook) -> Wording:
    return Wording(outlook.harness.name, state.settings)
