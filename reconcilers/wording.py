"""Facts and decisions in words. They are logged without any, so that the words can change."""

from collections.abc import Iterator
from shlex import quote

from reconcilers.fs.paths import PROJECT, joined, roots_of
from reconcilers.harnesses import harness
from reconcilers.render.switches import BORROWED
from store.model.bundle import Bundle, Skipped
from store.model.decision import Action, Conflict
from store.model.installation import Rename
from store.model.observation import UNTRUSTED, PluginFacts
from store.model.settings import Settings
from store.text import printable, some_of

NOTHING_TO_INSTALL = "nothing to install"
OUT_OF_TIME = "time budget reached"

_NEEDS = {
    "new": "not installed yet",
    "changed": "its content changed",
    "layout": "its location, install method or names changed",
    "unfinished": "an earlier step did not finish",
    "adopted": "found installed",
    "equivalent": "it is already as wanted",
    "alias": "no server needs its old path any more",
    "unwanted": "no longer wanted",
}


class Wording:
    """For one harness. Without the agent's settings, paths are given from its home, as `~/`."""

    def __init__(self, name: str, settings: Settings | None = None, cli_version: str | None = None) -> None:
        self._name = name
        self._home = (settings.mount or settings.home) if settings else "~"
        self._roots = roots_of(settings) if settings else {}
        self._installer = settings.installer if settings else "plugkeep"
        self._cli_version = cli_version

    def reason(self, action: Action) -> str:
        plugin, conflict = action.plugin, action.conflict
        if conflict and conflict.kind == "harness-config":
            return f"agent_plugins: {action.quote}"
        if action.quote:
            return action.quote
        if action.cause == "budget":
            return OUT_OF_TIME + ("" if action.need != "unwanted" else " (removal deferred)")
        if not conflict:
            return _NEEDS.get(action.cause) or f"was {some_of(list(action.faults))}"
        cause = self.conflict(plugin, conflict)
        if action.cause == "refused":
            return f"agent plugins skipped: {cause}"
        if action.cause == "blocked":
            verb = "changed" if conflict.kind == "newer" else "updated"
            return f"plugin {plugin} not {verb} for {self._name}: {cause}"
        pruned = action.folders and action.folders[0].how != "leave"
        removal = f"; removed only the files {self._installer} installed" if pruned else ""
        return f"plugin {plugin} not installed for {self._name}: {cause}{removal}"

    def conflict(self, plugin: str, conflict: Conflict) -> str:
        where, files, cli = self._visible(conflict.path), some_of(list(conflict.files)), harness(self._name)
        return {
            "occupied": f"{where} exists and was not installed by {self._installer}",
            "not-a-folder": f"{where} is no longer a directory",
            "intruder": f"{where} now has its own {files}",
            "marker": f"{where}/{files} is not the one {self._installer} generated",
            "namesake": f"its entry in {where} exists and was not installed by {self._installer}",
            "skill-name": f"a skill named {plugin} is already installed in the skills dir",
            "files": f"files that {self._installer} did not write are in the way in {where} ({files}); "
            "move them away to update",
            "newer": "the home has a version that the log does not know; "
            "update or provision it to take that up, or repair it to go back",
            "mounted": f"{self._name} installs through its CLI, which cannot be run on the host for a mounted home",
            "too-old": f"{cli.executable} {self._cli_version} is older than {cli.minimum} "
            "(needs Agent Plugins support)",
        }.get(conflict.kind, "")

    def unloaded(self, facts: PluginFacts | None) -> str | None:
        """Why the harness loads nothing of a plugin that is in place, and what its user must do about that."""
        switch = next((each for each in facts.switches if each.kind == "plugin"), None) if facts else None
        if not switch:
            return None
        if switch.setting == BORROWED:
            cause = f"its skills load from {switch.name}'s copy, which is missing, damaged or another version"
            return f"{cause}; fix it in {switch.name}"
        if switch.setting == UNTRUSTED and (route := harness(self._name).project) and route.trust:
            step = route.trust.step.format(project=self._visible(PROJECT))
            return f"{self._name} does not trust the project yet; {step}"
        advice = harness(self._name).switch_advice.get(
            switch.setting, f"{switch.setting} in {{file}} keeps it off"
        )
        return advice.format(file=self._visible(switch.file), name=switch.name, quoted=quote(switch.name))

    def withheld(self, facts: PluginFacts | None) -> Iterator[Skipped]:
        """The skills and servers that are in the plugin, and that the harness does not load."""
        for switch in facts.switches if facts else ():
            if switch.kind != "plugin":
                file = self._visible(switch.file)
                reason = f"it is switched off by {switch.setting} in {file}"
                if switch.setting == BORROWED:
                    reason = f"it would load from {file}, where another harness leaves it out"
                yield Skipped(kind=switch.kind, name=switch.name, reason=reason)

    def renamed_because(self, rename: Rename) -> str:
        return {
            "yours": f"you have a {rename.kind} of that name there",
            "plugin": f"the {rename.kind} of plugin {rename.holder} has that name there",
            "spelling": f"{self._name} cannot take its own name as it is",
        }[rename.cause]

    def _visible(self, path: str) -> str:
        return printable(joined(self._home, self._roots, path))


def nothing_in(bundle: Bundle) -> str:
    """Why a harness gets nothing of a bundle that had nothing skipped."""
    return "it has no skill or server" + ", and this harness gets none of its other parts" * bool(
        bundle.parts
    )
