"""`plugkeep adopt`."""

from textwrap import shorten

import click

from controller.adoption.adopter import Adoptable, Adopter
from controller.agents.additions import Additions
from controller.agents.environment import harnesses_found
from controller.agents.reconcile import Start
from controller.agents.settings import Options
from controller.cli import options as shared
from controller.cli.adding import finish, hooks_option, reviewer, yes_option
from controller.cli.offers import can_pick, pick_among
from controller.cli.output import print_json, say, table, warn
from controller.hints import DEFAULT_AGENT
from controller.sources.given import Given
from reconcilers.harnesses import harness_name
from store.errors import PlugkeepError, UsageError


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@shared.single_option(
    "--from", "source", type=harness_name, required=True, metavar="HARNESS", help="Where you installed them."
)
@click.option("--all", "everything", is_flag=True, help="Take all that the harness loads in this folder.")
@hooks_option
@yes_option
@shared.single_option("--agent", default=DEFAULT_AGENT, help=f"The agent's name. By default {DEFAULT_AGENT}.")
@shared.settings_options
@shared.budget_option
@shared.dry_run_option
@shared.json_option
def adopt(
    names: tuple[str, ...],
    source: str,
    everything: bool,
    hooks: bool | None,
    yes: bool,
    agent: str,
    options: Options,
    budget: float,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Give what you installed by hand in one harness to the others.

    Without NAME it lists that harness's skills, plugins and servers, or in a terminal lets you pick.
    Each becomes an added plugin in the harnesses that do not load it yet, or with --harness in those
    only. The original stays as it is, and `update` reads it again. A key in a server's settings is
    not copied: you are told which variable to set.

    \b
    Examples:
      plugkeep adopt --from claude
      plugkeep adopt --from claude review github
      plugkeep adopt --from codex --all --harness gemini --dry-run
    """
    if names and everything:
        raise UsageError("give names or --all, not both")
    host, listing = shared.this_host(), not (names or everything or (can_pick() and not as_json))
    store = shared.open_store("create", dry_run=dry_run or listing)
    if (settings := store.settings(agent)) and settings.project:
        raise UsageError(f"{agent} is a project; what you adopt goes to the whole home")
    if listing and not (settings or options.named_harnesses() or harnesses_found(host)):
        options = options._replace(harnesses=(source,))  # a list needs no harness to give to
    additions = Additions(store, agent, options, host, new_allowed=True)
    with additions.adopting(source) as adopter:
        offers = adopter.named(names) if names else adopter.on_offer()
        if adopter.unreadable and not (names or offers):
            raise PlugkeepError(adopter.unreadable)
        warn([f"the list may lack something: {adopter.unreadable}"] if adopter.unreadable else [])
        if everything:
            offers = [each for each in offers if each.loads_in(host.cwd)]
        if listing or not offers:
            _show(adopter, offers, additions.harnesses, as_json=as_json)
            return
        if not (names or everything):
            offers = [offers[at] for at in pick_among([(each.name, _summary(each)) for each in offers])]
        review = reviewer(ask=not (yes or dry_run), as_json=as_json)
        having = additions.adopt(adopter, offers, Given(hooks=hooks), review, all_or_none=not everything)
    extra = {"already_in": having}
    if additions.outcome.changes:
        finish(additions, Start("adopt", budget), as_json=as_json, extra=extra)
        return
    failures = additions.outcome.failures
    warn([*additions.outcome.warnings, *(f"{name} was not adopted: {why}" for name, why in failures.items())])
    if as_json:
        nothing: dict[str, object] = {"plugins": [], "moved": {}, "written": [], "agents": []}
        print_json({"dry_run": dry_run, "failures": failures, **nothing, **extra})
    else:
        say("nothing was adopted")
    if failures:
        raise click.exceptions.Exit(1)


def _show(adopter: Adopter, offers: list[Adoptable], harnesses: tuple[str, ...], *, as_json: bool) -> None:
    if as_json:
        plugins = [
            {
                "name": each.name,
                "kind": each.original.kind,
                "path": each.original.path,
                "project": each.original.project or None,
                "skills": list(each.parts.skills),
                "servers": list(each.parts.servers),
                "adopted": each.adopted,
                "already_in": adopter.reach(each, harnesses).having,
            }
            for each in offers
        ]
        print_json({"from": adopter.harness, "plugins": plugins})
    elif offers:
        table(
            ["name", "kind", "has"],
            ([each.name, each.original.kind, _has(each)] for each in offers),
            indent="",
        )
        say(f"`plugkeep adopt --from {adopter.harness} NAME...` or --all gives them to your other harnesses")
    else:
        say(f"{adopter.harness} has no skill, plugin or server here that you installed by hand")


def _summary(offer: Adoptable) -> str:
    return f"{offer.original.kind:6}  {_has(offer)}"


def _has(offer: Adoptable) -> str:
    """No argument or address is shown."""
    parts, original = offer.parts, offer.original
    if original.kind == "plugin":
        kinds = {"skills": list(parts.skills), "servers": list(parts.servers)}
        words = [*(f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names), *parts.others]
    elif original.kind == "skill":
        words = [shorten(next(iter(parts.skills.values()), ""), 45, placeholder="...")]
    else:
        words = ["a local server" if "command" in original.server else "a remote server"]
    notes = ["adopted"] * offer.adopted + [f"only in {original.project}"] * bool(original.project)
    return "; ".join([*notes, *words])
