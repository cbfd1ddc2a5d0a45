"""The agent that a manifest is synced to, and the harnesses that it then has."""

from collections.abc import Iterable

from controller.agents.environment import harnesses_found
from controller.agents.projects import project_name, project_settings
from controller.agents.scopes import usual_harnesses
from controller.agents.settings import Options, configure
from controller.hints import DEFAULT_AGENT
from controller.manifest.files.pair import ManifestFiles
from reconcilers.fs.host import Host
from reconcilers.harnesses import harness
from store.errors import PlugkeepError
from store.model.settings import Settings
from store.store import Store
from store.text import printable


def agent_for(store: Store, manifest: ManifestFiles, host: Host) -> str:
    if not manifest.checkout.confined:
        return DEFAULT_AGENT
    return project_name(store, manifest.checkout.folder, host)


def settings_for(
    store: Store, agent: str, manifest: ManifestFiles, host: Host, *, has_others: bool
) -> Settings:
    """An agent that `has_others`, plugins that are not the manifest's, keeps them in the harnesses that they are in.

    A harness that has dropped off PATH stays too: that says nothing about what the user wants.
    """
    old = store.settings(agent)
    had = usual_harnesses(old) if old else ()
    named = [name for entry in manifest.entries.values() for name in entry.harnesses]
    usual = manifest.harnesses or _able(manifest, (*had, *harnesses_found(host)))
    if not usual and not (named and all(entry.harnesses for entry in manifest.entries.values())):
        raise PlugkeepError(
            f"no harness was found on PATH or in your home; name some in {printable(manifest.path)}, "
            'as in harnesses = ["codex"]'
        )
    wanted = (*usual, *named)
    if old and has_others:
        wanted, usual = (*old.harnesses, *wanted), had if manifest.harnesses else usual
    # In their old order, so that nothing changes without cause.
    harnesses = tuple(
        dict.fromkeys(name for name in (*(old.harnesses if old else ()), *wanted) if name in wanted)
    )
    if manifest.checkout.confined:
        settings = project_settings(store, manifest.checkout.folder, harnesses, host)
    else:
        settings = configure(agent, old, Options(harnesses=harnesses, defaults=True), host)
    by_request = tuple(name for name in harnesses if name not in usual)
    return settings.replace(manifest=manifest.path, by_request=by_request)


def _able(manifest: ManifestFiles, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if harness(name).project or not manifest.checkout.confined)
