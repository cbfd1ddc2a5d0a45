"""One action on its way through the executor."""

from dataclasses import dataclass, field

from reconcilers.apply.swap import Swap
from reconcilers.observe.managed_dir import ManagedDir
from reconcilers.plan.desired import Rendered
from reconcilers.plan.ownership import for_unseen
from store.model.decision import Action, FolderPlan
from store.model.installation import Entry, Installation


@dataclass(eq=False)
class Operation:
    action: Action
    written: list[Installation]  # what may be on disk, as known before this operation's own intent
    rendered: Rendered | None
    wanted: Installation | None  # None: the plugin goes
    folders: list[ManagedDir]
    swaps: list[Swap] = field(default_factory=list)
    add: list[Entry] = field(default_factory=list)
    drop: list[Entry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    touched: bool = False  # something that the harness sees may have changed
    leftovers: bool = False

    @property
    def plugin(self) -> str:
        return self.action.plugin

    @property
    def giving_up(self) -> bool:
        return self.action.kind == "give-up"

    @property
    def incoming(self) -> list[Swap]:
        return [swap for swap in self.swaps if swap.folder.stays]

    @property
    def outgoing(self) -> list[Swap]:
        return [swap for swap in self.swaps if not swap.folder.stays]

    @property
    def size(self) -> int:
        """Roughly how many files it may write."""
        return sum(len(folder.tree) for folder in self.rendered.layout.folders) if self.rendered else 10


def plan_for(folder: ManagedDir, plans: tuple[FolderPlan, ...]) -> FolderPlan:
    planned = next((plan for plan in plans if plan.path == folder.placed.path), None)
    return planned or for_unseen(folder.placed, wanted=folder.stays)
