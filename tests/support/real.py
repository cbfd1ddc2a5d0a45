"""For tests with a real harness CLI: its environment, and a bundle whose server tells how it was run."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from ops import clis

SCHEMAS = "https://agent-plugins.org/schemas/1.0.0"

# (harness, version) of every pinned CLI, each harness's newest first.
VERSIONS = [(cli.harness, cli.version) for cli in clis.CLIS]

PROBE_SERVER = """\
#!/usr/bin/env python3
import json, os, sys, time

data = os.environ["PLUGIN_DATA"]
program = os.path.realpath(sys.argv[0])
record = {"program": program, "cwd": os.getcwd(), "args": sys.argv[1:], "env": dict(os.environ)}
path = os.path.join(data, f"launch-{time.time_ns()}-{os.getpid()}")
with open(path, "w") as file:
    json.dump(record, file)
os.rename(path, path + ".probe")

tool = {"name": "probe", "description": "Answers ok.", "inputSchema": {"type": "object", "properties": {}}}
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request or "method" not in request:
        continue
    results = {
        "initialize": {
            "protocolVersion": (request.get("params") or {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "probe", "version": "1"},
        },
        "ping": {},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "ok"}]},
    }
    if request["method"] in results:
        reply = {"result": results[request["method"]]}
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


@dataclass(frozen=True)
class Launch:
    """One start of a probe server. `args` leaves the program out."""

    program: Path
    cwd: Path
    args: list
    env: dict


def cli_env(harness, home, version=None):
    """The whole environment for a real CLI. Skips the test if the CLI was not fetched, but never in CI."""
    cli = clis.find(harness, version)
    if not cli.fetched:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{cli} is not fetched; run `python -m ops.clis {harness}`")
    Path(home).mkdir(parents=True, exist_ok=True)
    return cli.environment(home)


def probe_bundle(
    folder,
    name="probe-kit",
    version="1.0.0",
    skill="probe-skill",
    server="probe",
    args=(),
    env=None,
    cwd=None,
):
    """Write a bundle into `folder` and return that. A `version`, `skill` or `server` of None is left out.

    The server needs its PLUGIN_DATA folder to exist, as the specification promises.
    """
    manifest = {"$schema": f"{SCHEMAS}/plugin.schema.json", "name": name, "version": version}
    files = {"plugin.json": json.dumps(_without_empty(manifest))}
    if skill:
        front_matter = f"name: {skill}\ndescription: Shows that {name} is loaded."
        files[f"skills/{skill}/SKILL.md"] = f"---\n{front_matter}\n---\n\nSay {name} {version}.\n"
    if server:
        entry = {"type": "stdio", "command": "./bin/probe", "args": list(args), "env": env, "cwd": cwd}
        servers = {server: _without_empty(entry)}
        files["mcp.json"] = json.dumps({"$schema": f"{SCHEMAS}/mcp.schema.json", "mcpServers": servers})
        files["bin/probe"] = PROBE_SERVER
    folder = Path(folder)
    for relative, text in files.items():
        path = folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    if server:
        (folder / "bin/probe").chmod(0o755)
    if cwd and cwd.startswith(("./", "${PLUGIN_ROOT}/")):
        (folder / cwd.partition("/")[2]).mkdir(parents=True, exist_ok=True)
    return folder


def launches(home):
    """The probe servers started under `home` since the last call, oldest first."""
    found = []
    for path in sorted(Path(home).rglob("launch-*.probe"), key=lambda path: path.name):
        record = json.loads(path.read_bytes())
        found.append(Launch(Path(record["program"]), Path(record["cwd"]), record["args"], record["env"]))
        path.unlink()
    return found


def _without_empty(fields):
    return {key: value for key, value in fields.items() if value}
