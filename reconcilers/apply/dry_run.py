"""The executor with its effects left out. The checks, the intents and the outcomes are the real ones."""

from itertools import product

from reconcilers.apply.config_edits import ConfigEdits
from reconcilers.apply.executor import Executor
from reconcilers.apply.operation import Operation, plan_for
from reconcilers.apply.saved import saved_warning
from reconcilers.observe.borrowing import loan_switches
from reconcilers.render.switches import BORROWED
from store.model.observation import FolderFacts, Observation, PluginFacts


class DryRun(Executor):
    """Its store rolls back whatever is logged."""

    def look_again(self) -> Observation:
        """What a real run would see after its work: the edits that it kept, and the harness's own settings."""
        installs = (each for each in self._taken if each.wanted and not each.error)
        after = {each.plugin: self._after(each) for each in installs if each.plugin in self._before.plugins}
        after |= {name: self._before.plugins[name] for name in self._tidied}
        seen = self._target.history.observed
        plugins = dict(sorted((seen.plugins | after).items()))
        return seen.replace(plugins=plugins, false_claims=())

    def _recover(self, operation: Operation) -> None:
        pass

    def _drop_aliases(self, plugin: str) -> None:
        pass

    def _write_state(self) -> None:
        pass

    def _change_home(self, edits: ConfigEdits) -> None:
        for file, concerned in edits.files():
            with self._failing(concerned):
                for operation, _ in edits.collect(file).saved:
                    self._would_save(operation, [edits.users_settings(file)])
        for operation in self._alive:
            plans = [(folder, plan_for(folder, operation.action.folders)) for folder in operation.folders]
            for folder, plan in plans:
                self._would_save(operation, sorted(plan.save))
                operation.leftovers |= bool(
                    plan.keep if plan.how == "prune" else plan.how == "leave" and folder.info
                )

    def _would_save(self, operation: Operation, what: list[str]) -> None:
        if what:
            operation.warnings.append(saved_warning(self._target.home, operation.plugin, what, None))

    def _after(self, operation: Operation) -> PluginFacts:
        facts, folders = self._before.plugins[operation.plugin], []
        for seen, folder in product(facts.folders, operation.folders):
            if seen.path == folder.placed.path:
                kept = plan_for(folder, operation.action.folders).keep
                edits = tuple(file for file in seen.files if file.wanted == "same" and file.path in kept)
                is_carried = folder.placed.role != "cache"  # the executor leaves a cache to its CLI
                place = (is_carried and folder.successor) or folder.placed
                folders.append(FolderFacts(path=place.path, inner=place.inner, files=edits))
        assert operation.wanted
        loan = loan_switches(self._target, operation.plugin, operation.wanted)
        settings = (each for each in facts.switches if each.setting != BORROWED)
        return PluginFacts(folders=tuple(folders), switches=(*loan, *settings))
