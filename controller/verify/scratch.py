"""A throwaway store, and an empty home for each harness, to install bundles in."""

import dataclasses
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from controller.agents.reconcile import Start, start
from controller.agents.revisions import revising
from controller.agents.variables import variables_of
from controller.bundles.problems import Rejected
from controller.bundles.template_config import find_config
from controller.bundles.templates import load_chain
from controller.formats.loading import load_all
from reconcilers import harnesses
from reconcilers.fs.host import Host
from store.model.bundle import Bundle, Support
from store.model.settings import Settings
from store.model.state import AgentState
from store.store import Store

# What a CLI needs to run and to reach a server, and nothing that signs it in or moves its settings.
# copilot runs the newest version in its cache, so with another cache we would check another version.
_KEPT_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "TMPDIR", "XDG_CACHE_HOME", "COPILOT_AUTO_UPDATE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
    *("VOLTA_HOME", "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "PYENV_ROOT"),
)
_START = Start("verify", budget=3600)


class Scratch:
    def __init__(self, folder: Path, store: Store, host: Host) -> None:
        self.store = store
        self.bundles: Sequence[Bundle] = ()
        self._folder = folder
        self._host = host

    def load(self, folder: Path, include: tuple[str, ...], pass_env: tuple[str, ...]) -> list[str]:
        """Stage a bundle or a template. Gives the warnings."""
        with self.store.files.staging() as stage:
            if find_config(folder):
                chain = load_chain([folder], stage)
                self.bundles, warnings = chain.bundles, chain.warnings
            else:
                loaded = list(load_all(folder, stage, include=include, pass_env=pass_env))
                if rejected := [each for each in loaded if isinstance(each, Rejected)]:
                    raise rejected[0]
                self.bundles, warnings = [each for each in loaded if isinstance(each, Bundle)], ()
            self.store.files.keep(stage)
        return [*warnings, *(warning for bundle in self.bundles for warning in bundle.warnings)]

    def copy(self, bundles: Sequence[Bundle], source: Store) -> None:
        """Stage what another store has staged. Nothing comes from an agent's home."""
        trees = [
            source.files.tree(address) for bundle in bundles for address in (bundle.digest, bundle.clean)
        ]
        with self.store.files.staging() as stage:
            for sha in {node.sha256 for tree in trees for node in tree.values() if node.sha256}:
                stage.add_stream(source.files.blobs.chunks(sha))
            for tree in trees:
                stage.add_tree(tree)
            self.store.files.keep(stage)
        # The consent was to hooks that run where the agent does, which may be a sandbox.
        self.bundles = [bundle.replace(agreed_hooks="") for bundle in bundles]

    def install(
        self, harness: str, support: Support | None, only: Collection[str] | None = None
    ) -> tuple[AgentState, dict[str, str]]:
        """The agent that now has the bundles (or `only` those named), and the environment to run its harness in."""
        home = self._folder / "homes" / harness
        home.mkdir(parents=True)
        bundles = tuple(bundle for bundle in self.bundles if only is None or bundle.name in only)
        with revising(self.store) as changes:
            changes.switch_on()
            changes.configure(harness, Settings(home=str(home), harnesses=(harness,), support=support))
            changes.revise(harness, "provision", bundles=bundles)
        # A variable that moves the harness's folder would point it at the user's real home.
        passed = {name for bundle in self.bundles for name in variables_of(bundle)}
        passed -= set(harnesses.harness(harness).variables)
        env = {
            name: value
            for name, value in self._host.env.items()
            if name.upper() in _KEPT_VARIABLES or name in passed
        } | {"HOME": str(home)}
        start(self.store, harness, _START, dataclasses.replace(self._host, env=env))
        return self.store.agent(harness), env


@contextmanager
def scratch_machine(host: Host) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="plugkeep-", ignore_cleanup_errors=True) as name:
        folder = Path(os.path.realpath(name))
        with Store(folder / "store") as store:
            yield Scratch(folder, store, host)
