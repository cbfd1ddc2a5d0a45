"""A harness that loads another's copy of a plugin's skills depends on what was last seen of that copy."""

from collections.abc import Iterable, Iterator

from reconcilers.harnesses import harness
from reconcilers.plan.ownership import Occasion, kept_edits
from reconcilers.render.switches import BORROWED
from reconcilers.target import Target
from store.model.installation import Installation
from store.model.observation import PluginFacts, Switch
from store.model.settings import Settings


def lenders_first(harnesses: Iterable[str], settings: Settings) -> list[str]:
    """The order in which to observe and to start them."""
    turns = {name: turn for turn, name in enumerate(settings.shared_skills)}
    return sorted(harnesses, key=lambda name: (bool(harness(name).borrows), turns.get(name, 0)))


def unusable_loan(target: Target, plugin: str, installation: Installation) -> Iterator[Switch]:
    """It reads only the log, so it holds for a dry run too."""
    if not installation.borrowed:
        return
    lenders = target.paths.sharing_skills(target.harness.name, plugin) or target.harness.loads_skills_of
    lender = lenders[0] if lenders else "another harness"
    history = target.journal.state.harness(lender)
    lent, facts = history.present(plugin), history.observed.plugins.get(plugin)
    installed = target.history.installed.get(plugin) or installation  # before an update, both are old
    if (
        not (lent and lent.folders)
        or lent.digest not in (installation.digest, installed.digest)
        or (facts and _has_damaged_skills(lender, lent, facts))
    ):
        yield Switch(kind="plugin", setting=BORROWED, file=installation.borrowed, name=lender)


def _has_damaged_skills(lender: str, lent: Installation, facts: PluginFacts) -> bool:
    skills = next((folder.path for folder in lent.folders if folder.role == "skills"), None)
    skills = f"{skills}/" if skills else f"{lent.folders[0].path}/skills/"
    kept = set(kept_edits(facts, Occasion(harness(lender).ownership)))
    damaged = (f"{finding.path}/" for finding in facts.findings if finding.path not in kept)
    return bool(facts.error) or any(path.startswith(skills) or skills.startswith(path) for path in damaged)
