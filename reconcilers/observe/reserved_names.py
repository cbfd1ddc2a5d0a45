"""The names that a home's user has given to servers and skills of their own, which ours must avoid."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from reconcilers.config import entries
from reconcilers.observe.statefiles import StateFiles
from reconcilers.plan.desired import Desired
from reconcilers.plan.skill_sharing import readers
from reconcilers.render.components import claimed_servers
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.model.observation import UsersNames


def users_names(
    target: Target, files: StateFiles, desired_with: Callable[[UsersNames | None], Desired]
) -> tuple[Desired, UsersNames | None]:
    """Only the names that one of ours would get are logged. They are found by naming again until none is left."""
    desired, taken = desired_with(None), None
    if not desired.bundles:
        return desired, None
    ours = target.history.recorded | (files.claims.keys() - set(files.kept))
    if target.settings.project:  # the home's copy of a plugin gives way to the project's
        ours |= desired.bundles.keys()
    before = target.history.observed.names or UsersNames()
    servers = _in_use(
        lambda: _servers(target, files, ours) - set(_replaced(target, files, desired)), before.servers
    )
    skills = _in_use(lambda: set(_skills(target, files, ours)), before.skills)
    rivals = _rivals(target, files, desired)
    skills.update(*rivals.rival_skills.values())
    while True:
        known = taken or UsersNames()
        more = rivals.replace(
            servers=tuple(sorted(desired.clashing("server", servers).union(known.servers))),
            skills=tuple(sorted(desired.clashing("skill", skills).union(known.skills))),
        )
        if more == known:
            return desired, taken
        desired, taken = desired_with(more), more


def _rivals(target: Target, files: StateFiles, desired: Desired) -> UsersNames:
    if not (route := target.project_route):
        return UsersNames()
    servers, skills, plugins, homes = {}, {}, {}, files.homes_claims()
    for name, bundle in desired.bundles.items():
        with suppress(OSError, PlugkeepError):  # a registry that cannot be read is reported by itself
            if keys := sorted(filter(str.isprintable, route.rival_plugins(target.registries, name))):
                plugins[name] = tuple(keys)
            if route.rival_skills and name in homes and homes[name]["digest"] != bundle.digest:
                servers[name] = tuple(claimed_servers(homes[name]["native_ref"]))
                skills[name] = tuple(filter(str.isprintable, route.rival_skills(target.registries, name)))
    return UsersNames(rival_servers=servers, rival_skills=skills, rival_plugins=plugins)


def _in_use(look: Callable[[], set[str]], before: tuple[str, ...]) -> set[str]:
    try:
        return look()
    except (OSError, PlugkeepError):
        return set(before)  # unknown is not empty


def _servers(target: Target, files: StateFiles, ours: set[str]) -> set[str]:
    if not (namespace := target.harness.servers):
        return set()
    return set(namespace.in_use(target.registries, ours)).difference(_registered_by_us(target, files))


def _replaced(target: Target, files: StateFiles, desired: Desired) -> Iterator[str]:
    """The servers of the home's copy of a plugin whose names the project's may have too."""
    if not (route := target.project_route):
        return
    for name, claim in files.homes_claims().items():
        if bundle := desired.bundles.get(name):
            for server in claimed_servers(claim["native_ref"]):
                if bundle.digest == claim["digest"] or route.replaces(target.registries, bundle, server):
                    yield server


def _skills(target: Target, files: StateFiles, ours: set[str]) -> Iterator[str]:
    """In this harness, and in those that load its copy."""
    look = target.registries
    if target.harness.skills:
        yield from target.harness.skills.in_use(look, ours.union(_lent(target, files)))
        for reader in readers(target.harness.name, target.paths):
            if reader.skills:
                theirs = ours.union(
                    look.names(f"{target.paths.plugins}/{reader.name}"), files.claims_in(reader.name)
                )
                yield from set(reader.skills.in_use(look, theirs)) - _originals(target, reader.name)


def _lent(target: Target, files: StateFiles) -> Iterator[str]:
    """The plugins that other harnesses have put in a skills folder which this one shares."""
    linked, name = target.settings.shared_skills, target.harness.name
    for writer in linked[: linked.index(name)] if name in linked else ():
        yield from target.journal.state.harness(writer).recorded.union(files.claims_in(writer))


def _originals(target: Target, reader: str) -> set[str]:
    """Adopted skills that the reader has by hand. It loads a name once, so a copy under another would be a second."""
    state = target.journal.state
    given = state.bundles_in(reader)
    adopted = (each for each in state.bundles.values() if each.origin.adopted_from and each.name not in given)
    return {
        name for each in adopted for skill in each.skills for name in (skill.name, skill.declared) if name
    }


def _registered_by_us(target: Target, files: StateFiles) -> Iterator[str]:
    history = target.history
    for plugin in history.recorded:
        for entry in (entry for each in history.written(plugin) for entry in each.entries):
            if entry.renamable and entries.bears_mark(target.registries.find(entry), entry):
                yield entry.path[-1]
    for plugin in files.claims.keys() - history.recorded - set(files.kept):
        yield from claimed_servers(files.claims[plugin]["native_ref"])
