"""Finding a locked plugin in the store, so that its source need not be asked."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from controller.agents.revisions import is_intact
from controller.manifest.comparing import location_of
from controller.manifest.files.pair import ManifestFiles
from controller.sources.origins import as_named
from store.errors import PlugkeepError
from store.model.bundle import Bundle
from store.model.events import Provisioned, decode
from store.staged.stage import Stage
from store.store import Store


def stored(
    store: Store, manifest: ManifestFiles, names: Iterable[str], current: Mapping[str, Bundle], stage: Stage
) -> dict[str, Bundle]:
    """A digest alone is not enough: a lock must not pass off a plugin of the user's as another source's."""
    pins = {name: pin for name in names if (pin := manifest.pin(name))}
    digests = {pin.digest for pin in pins.values()}
    found: dict[str, Bundle] = {}
    for bundle in _known(store, current, digests):
        if not (pin := pins.get(bundle.name)) or bundle.name in found or not pin.holds(bundle):
            continue
        entry, bundle = manifest.entries[bundle.name], _at(bundle, pin.ref, pin.fixed)
        is_same = location_of(entry, bundle, manifest.checkout) and bundle.chosen_skills == entry.skills
        if is_same and is_intact(bundle, store.files):
            pass_env = tuple(sorted({*entry.pass_env, *bundle.requested_env}))
            if usable := bundle if bundle.pass_env == pass_env else _reloaded(store, bundle, pass_env, stage):
                found[bundle.name] = usable
                digests.discard(bundle.digest)
    return found


def _reloaded(store: Store, bundle: Bundle, pass_env: tuple[str, ...], stage: Stage) -> Bundle | None:
    """Variables decide which servers can start, so with others the stored files are loaded again."""
    from controller.bundles.loader import load_working_copy  # slow to import, and rarely needed
    from controller.maintenance.templating import write_bundle

    with store.files.scratch_folder() as scratch, suppress(PlugkeepError):
        write_bundle(store, store.files.tree(bundle.digest), folder := scratch / bundle.name)
        again = load_working_copy(
            folder, stage, bundle.origin, include=bundle.include, pass_env=pass_env, repository=folder
        )
        # What a conversion left out is known only to the source's reader.
        if again.digest == bundle.digest and (again.skipped or not bundle.skipped or not bundle.format):
            return again.replace(**{key: getattr(bundle, key) for key in ("chosen_skills", "other_skills")})
    return None


def _known(store: Store, current: Mapping[str, Bundle], digests: set[str]) -> Iterator[Bundle]:
    """The agent's own, then any that was ever added on this machine, until no digest is left to look for."""
    yield from current.values()
    for seq, _, agent, kind, version, body in store.log.rows(types=[Provisioned], newest_first=True):
        if not digests:
            return
        if '"added"' in body and any(each in body for each in digests) and not store.log.machine_of(agent):
            revision = decode(seq, kind, version, body)
            assert isinstance(revision, Provisioned)
            yield from revision.added


def _at(bundle: Bundle, ref: str | None, fixed: bool) -> Bundle:
    """The same commit may have been reached by another ref."""
    origin = as_named(bundle.origin).replace(ref=ref, fixed=fixed or None)
    if bundle.origin.listed_in:
        origin = bundle.origin.replace(listed_in=origin)
    return bundle.replace(origin=origin)
