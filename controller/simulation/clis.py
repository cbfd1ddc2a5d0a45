"""Every harness's CLI, simulated. Nothing here starts a process."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from controller.simulation import muse
from reconcilers.fs.finished import Finished
from reconcilers.fs.host import TIMED_OUT
from reconcilers.harnesses import NAMES, harness

NEWEST = "99.0.0"


def executables() -> list[str]:
    return [harness(name).executable for name in NAMES]


@dataclass
class SimulatedCli:
    path: Path  # an empty file, for the engine to find on PATH
    version: str = NEWEST
    seconds: float = 0  # that each call takes
    faults: list[muse.InjectedFault] = field(default_factory=list)

    def set_version(self, version: str, *, packaged: bool) -> None:
        """A `packaged` version is known without running the CLI, as that of one installed by npm is."""
        self.version, manifest = version, self.path.parents[1] / "package.json"
        package = next(each.package for each in map(harness, NAMES) if each.executable == self.path.name)
        manifest.write_text(json.dumps({"name": package, "version": version} if packaged else {}))

    def reset(self) -> None:
        self.seconds, self.faults = 0, []
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch(0o755)

    def run(
        self, args: Sequence[str], env: Mapping[str, str], timeout: float, wait: Callable[[float], None]
    ) -> Finished:
        call = muse.parse(args)
        faults = call.meets(self.faults)
        if "hang" in faults or self.seconds > timeout:
            wait(timeout)
            return Finished(TIMED_OUT, stderr=f"timed out after {timeout:.0f}s")
        wait(self.seconds)
        if self.path.name == "muse":
            return Finished(*muse.answer(call, env, self.version, faults))
        # The others are only ever asked for their version.
        if "fail" in faults or call.command != "--version":
            return Finished(1, stderr=f"{' '.join(args)} failed")
        return Finished(0, "Something unexpected" if "garbage" in faults else self.version)
