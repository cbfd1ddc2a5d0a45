"""What the benchmarks share: inputs, timing whole processes, and reporting against targets."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from store.model.bundle import MCP_SCHEMA, PLUGIN_SCHEMA

PLUGKEEP = str(Path(sys.executable).with_name("plugkeep"))
PLUGINS = 20  # of each agent of a fleet
HARNESSES = ("codex", "claude", "copilot")  # which its agents have in turn


class Run(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    cpu_seconds: float  # with those of its children


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="plugkeep-bench-") as folder:
        yield Path(folder).resolve()


def environment(folder: Path, path: str = "/usr/bin:/bin") -> dict[str, str]:
    """A cleared environment, with the user's home and the store under `folder`."""
    (folder / "user").mkdir(parents=True, exist_ok=True)
    return {
        "HOME": str(folder / "user"),
        "PLUGKEEP_HOME": str(folder / "store"),
        "PATH": path,
        "LANG": "C.UTF-8",
    }


def write_bundle(folder: Path, name: str) -> Path:
    """A small bundle: a manifest, a skill, and a stdio server."""
    server = {"type": "stdio", "command": "./bin/server", "args": ["--data", "${PLUGIN_DATA}"]}
    files = {
        "plugin.json": json.dumps({"$schema": PLUGIN_SCHEMA, "name": name, "version": "1.0.0"}),
        "mcp.json": json.dumps({"$schema": MCP_SCHEMA, "mcpServers": {f"{name}-server": server}}),
        f"skills/{name}-skill/SKILL.md": f"---\nname: {name}-skill\ndescription: Uses {name}.\n---\n\n"
        + "Step.\n" * 200,
        "bin/server": f"#!/bin/sh\n# {name}\nexec cat\n",
    }
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    (folder / "bin/server").chmod(0o755)
    return folder


def write_template(folder: Path, plugins: int) -> Path:
    """A template of small bundles, in `plugins/`."""
    names = [f"plugin-{number:03}" for number in range(plugins)]
    for name in names:
        write_bundle(folder / "plugins" / name, name)
    entries = "".join(f"  - path: plugins/{name}\n" for name in names)
    (folder / "scion-agent.yaml").write_text(f"agent_plugins:\n{entries}")
    return folder


def timed(
    argv: Sequence[object], env: Mapping[str, str], *, codes: Sequence[int] = (0,), cwd: Path | None = None
) -> Run:
    """Run a whole process. Any other exit code ends the benchmark."""
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, argv)),
            env=env,
            cwd=cwd or env["HOME"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in codes:
            errors.seek(0)
            sys.exit(f"{argv} exited {process.returncode}:\n{errors.read().decode(errors='replace')}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Run(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def medians(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The contenders take turns, so that noise affects them all alike. A first round warms up."""
    times = [{name: contender() for name, contender in contenders.items()} for _ in range(rounds + 1)][1:]
    return {name: statistics.median(each[name] for each in times) for name in contenders}


def check(
    label: str, value: float, *, at_least: float | None = None, at_most: float | None = None, unit: str = "x"
) -> bool:
    """Print a figure beside its target, and say whether it meets it."""
    met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    print(f"{'met   ' if met else 'MISSED'} {label}: {value:.3g}{unit} ({target}{unit})", flush=True)
    return met
