"""A harness that loads another's copy of a plugin's skills depends on what was last seen of that copy."""

from collections.abc import Iterable, Iterator

from reconcilers.harnesses import harness
from reconcilers.plan.ownership import Occasion, kept_edits
from reconcilers.render.switches import BORROWED
from reconcilers.target import Target
from store.model.installation import Installation, Placed
from store.model.observation import PluginFacts, Switch
from store.model.settings import Settings


def lenders_first(harnesses: Iterable[str], settings: Settings) -> list[str]:
    """The order in which to observe and to start them."""
    turns = {name: turn for turn, name in enumerate(settings.shared_skills)}
    return sorted(harnesses, key=lambda name: (bool(harness(name).borrows), turns.get(name, 0)))


def loan_switches(target: Target, plugin: str, installation: Installation) -> Iterator[Switch]:
    """What the lender's copy lacks. This goes by the log, so it holds for a dry run too."""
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
        or (facts and facts.error and not target.home.has_folder(installation.borrowed))
    ):
        yield Switch(kind="plugin", setting=BORROWED, file=installation.borrowed, name=lender)
    elif lent.digest == installation.digest:
        for name in filter(installation.skills.__contains__, _withheld_skills(target, lent)):
            yield Switch(kind="skill", setting=BORROWED, file=installation.borrowed, name=name)


def _has_damaged_skills(lender: str, lent: Installation, facts: PluginFacts) -> bool:
    folder = _holding_skills(lent)
    skills = f"{folder.path}/" if folder.role == "skills" else f"{folder.path}/skills/"
    kept = set(kept_edits(facts, Occasion(harness(lender).ownership)))
    damaged = {*(finding.path for finding in facts.findings), facts.error_path} - kept
    return any(f"{path}/".startswith(skills) or skills.startswith(f"{path}/") for path in damaged)


def _withheld_skills(target: Target, lent: Installation) -> list[str]:
    """A skill that the lender skips keeps its files, unless the lender would misread them."""
    skipped = [each.name for each in lent.skipped if each.kind == "skill"]
    address = _holding_skills(lent).tree
    tree = target.files.tree(address) if skipped and address else {}
    return [
        name for name in skipped if tree.keys().isdisjoint((f"{name}/SKILL.md", f"skills/{name}/SKILL.md"))
    ]


def _holding_skills(lent: Installation) -> Placed:
    return next((folder for folder in lent.folders if folder.role == "skills"), lent.folders[0])
