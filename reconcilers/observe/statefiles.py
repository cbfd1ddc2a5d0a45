"""The state and status files in a home, in Scion's formats, so that either of us can take over from the other.

The agent can write them. They are claims to check against the disk, and the log outranks them.
"""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from reconcilers.config import formats
from reconcilers.fs import status_file
from reconcilers.target import Target
from store.model.bundle import PLUGIN_NAME
from store.model.decision import Status
from store.model.installation import Installation

MAX_CLAIMS = 1000

Claim = dict[str, Any]  # with a well-formed "digest", and a "native_ref" that is a mapping

_NAME = re.compile(PLUGIN_NAME)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


class StateFiles:
    def __init__(self, target: Target) -> None:
        self._target = target
        self.state = target.paths.state_file(target.harness.name)
        self.pending = f"{target.paths.plugins}/pending-{target.harness.name}.json"
        self.status = status_file.path(target.paths, target.harness.name)
        self._state = self.load(self.state)
        self.was_corrupt = self._state is not None and self._state.get("schema_version") != 1
        self.claims = _claims(self._state)
        self._pending = self.load(self.pending) if target.harness.itemised else None
        self._announced = self._pending is not None
        self.announced = _claims(self._pending)
        self.kept: Collection[str] = ()  # claims that stay as they are, since the log is behind them

    def load(self, path: str) -> dict[str, Any] | None:
        """None if there is no file. One that cannot be understood is empty."""
        with suppress(OSError, formats.FormatError):
            content = self._target.home.read(path, follow=False)
            return formats.parse("json", content.data) if content else None
        return {}

    def claims_in(self, harness: str) -> dict[str, Claim]:
        return _claims(self.load(self._target.paths.state_file(harness)))

    def homes_claims(self) -> dict[str, Claim]:
        """For a project: what the agent of the whole home has in this harness."""
        return _claims(self.load(self._target.paths.outer[-1].state_file(self._target.harness.name)))

    def listed_as_installed(self) -> list[str]:
        names = (self.load(self.status) or {}).get("installed")
        listed = names[:MAX_CLAIMS] if isinstance(names, list) else []
        return [name for name in listed if isinstance(name, str) and _NAME.fullmatch(name)]

    def claim_for(self, installation: Installation) -> Claim:
        native_ref: dict[str, Any] = dict(installation.native_ref)
        address = installation.folders[0].tree if installation.folders else None
        if self._target.harness.itemised and address:
            tree = self._target.files.tree(address)
            native_ref["files"] = {path: node.sha256 for path, node in tree.items() if node.sha256}
            native_ref["dirs"] = sorted(path for path, node in tree.items() if not node.sha256)
        return {"digest": installation.digest, "version": installation.version, "native_ref": native_ref}

    def describes(self, claim: Claim, installation: Installation) -> bool:
        ours = self.claim_for(installation)
        return ours["digest"] == claim["digest"] and all(
            claim["native_ref"].get(key) == value
            for key, value in ours["native_ref"].items()
            if key != "dirs"
        )

    def announce(self, installations: Mapping[str, Installation]) -> None:
        """Before a swap, so that Scion too knows the new copy if we are killed."""
        if self._target.harness.itemised and installations:
            self.announced |= {name: self.claim_for(each) for name, each in installations.items()}
            self._write(self.pending, self._document(self.announced))
            self._announced = True

    def write_state(self) -> None:
        """Only if its content would change."""
        history = self._target.history
        claims = {
            name: claim
            for name, claim in self.claims.items()
            if name in history.unfinished or name in self.kept
        }
        for name, installation in history.installed.items():
            if name not in claims and installation.folders:
                claims[name] = self.claim_for(installation)
        document = self._document(claims)
        if document != self._state and (claims or self._state is not None):
            self._write(self.state, document)
            self._state, self.claims = document, claims
        if self._announced and not history.unfinished:
            self._target.home.remove(self.pending)

    def write_status(self, status: Status) -> None:
        """An agent that has never had a plugin gets no file."""
        if (
            status.installed
            or status.skipped
            or self._state is not None
            or self._target.home.stat(self.status)
        ):
            self._write(self.status, status.to_dict())

    def _document(self, claims: Mapping[str, Claim]) -> dict[str, Any]:
        return {"harness": self._target.harness.name, "schema_version": 1, "plugins": dict(claims)}

    def _write(self, path: str, document: dict[str, Any]) -> None:
        self._target.home.write(path, f"{json.dumps(document, indent=2, sort_keys=True)}\n".encode())


def _claims(document: dict[str, Any] | None) -> dict[str, Claim]:
    plugins = document.get("plugins") if document and document.get("schema_version") == 1 else None
    if not isinstance(plugins, dict) or len(plugins) > MAX_CLAIMS:
        return {}
    return {
        name: claim
        for name, claim in plugins.items()
        if _NAME.fullmatch(name)
        and isinstance(claim, dict)
        and isinstance(claim.get("native_ref"), dict)
        and _DIGEST.fullmatch(str(claim.get("digest")))
    }
