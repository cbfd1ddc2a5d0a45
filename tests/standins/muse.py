"""A stand-in for the `muse` CLI, which no registry offers. It acts as Scion's installer expects.

`install_muse` copies this file as an executable. That runs with a cleared environment, so its orders and its
record of calls are files beside it. The package digest and the error for a refused bundle are made up.
"""

import hashlib
import json
import os
import shlex
import shutil
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

ORDERS = "muse.orders.json"
CALLS = "muse.calls.jsonl"
FAULTS = {
    "fail": "exit 1 and change nothing",
    "noop": "report success and change nothing",
    "hang": "never finish",
    "garbage": "exit 0 with output that is not JSON, and change nothing",
    "approval": "install, but load nothing before `approve`",
    "disabled": "install, but load nothing before `enable`",
}


class Muse:
    """A test's handle on an installed stand-in."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "muse"

    def calls(self):
        """The arguments of each call so far, oldest first."""
        return [call["args"] for call in self._records()]

    def environments(self):
        return [call["env"] for call in self._records()]

    def forget_calls(self):
        (self.folder / CALLS).write_text("")

    def set_version(self, version):
        self._order(version=version)

    def inject(self, fault, on="install", plugin=None):
        """Have a command (`install`, `remove`, `--version`, ...) go wrong, for one plugin or all."""
        assert fault in FAULTS
        self._order(faults=[*_read(self.folder / ORDERS)["faults"], [fault, on, plugin]])

    def heal(self):
        self._order(faults=[])

    def _order(self, **orders):
        _write(self.folder / ORDERS, _read(self.folder / ORDERS) | orders)

    def _records(self):
        return [json.loads(line) for line in (self.folder / CALLS).read_text().splitlines()]


def install_muse(bin_folder, version="1.4.7"):
    muse = Muse(Path(bin_folder).absolute())
    _write(muse.folder / ORDERS, {"version": version, "faults": []})
    muse.forget_calls()
    script = shutil.copy(__file__, muse.folder / "muse.standin.py")
    # Not a `#!python` line, which a space in the interpreter's path would break.
    muse.path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", str(script)])} "$@"\n')
    muse.path.chmod(0o755)
    return muse


class Plugins:
    """The `muse plugins` commands, on one home's registry. Each returns its JSON reply."""

    def __init__(self, faults):
        self.faults = faults
        self.data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "muse"
        self.registry = self.data / "plugins/installed.json"
        self.records = _read(self.registry)["plugins"] if self.registry.exists() else {}

    def install(self, folder):
        source = Path(folder)
        if not (source / "plugin.json").is_file() or not _skills(source):
            _refuse("invalid-plugin", f"`{source}` is not a plugin with a usable skill")
        manifest = _read(source / "plugin.json")
        name, digest = manifest["name"], _digest(source)
        earlier = self.records.get(name)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = self.records[name] = {
            "id": name,
            "display_name": None,
            "version": manifest.get("version"),
            "description": manifest.get("description"),
            "manifest_family": "agent",
            "source_format_version": "1.0.0",
            "enabled": "disabled" not in self.faults,
            "trust": "pending" if "approval" in self.faults else "user-local",
            "source": {"provenance": "foreign-import", "path": str(source)},
            "installed_at": earlier["installed_at"] if earlier else now,
            "updated_at": now if earlier else None,
            "manifest_sha256": "sha256:" + hashlib.sha256((source / "plugin.json").read_bytes()).hexdigest(),
            "package_sha256": f"sha256:{digest}",
            "cache_path": f"plugins/cache/local/{name}/{digest}/package",
        }
        self._save(name, source)
        installed = record | {"cache_path": str(self._package(record)), "manifest_family": "agent-plugins"}
        del installed["source_format_version"]
        return {
            "diagnostics": _diagnostics(source),
            "installed": installed,
            "lockfile_path": str(self.registry),
            "plugin": {"id": name},
            "warning": None,
        } | ({"needs_approval": True} if "approval" in self.faults else {})

    def remove(self, name):
        package = self._package(self._record(name))
        del self.records[name]
        self._save(name)
        paths = {"cache_path": str(package), "data_path": None, "lockfile_path": str(self.registry)}
        return {"removed": name, **paths, "warning": None}

    def enable(self, name):
        return {"enable": self._update(name, enabled=True)}

    def disable(self, name):
        return {"disable": self._update(name, enabled=False)}

    def approve(self, name):
        self._update(name, trust="user-local")
        return {"decision": "approve", "runtime_capabilities": []}

    def list(self):
        common = {"active_scope": "user", "diagnostics": []}
        return {
            "plugins": [
                {"active": self._is_active(record), "plugin": {"id": name}, "record": record, **common}
                for name, record in self.records.items()
            ]
        }

    def skills(self):
        skills = [
            {"id": f"plugin:{name}:{skill}", "activation": "on"}
            for name, record in self.records.items()
            if self._is_active(record)
            for skill in _skills(self._package(record))
        ]
        return {"skills": skills, "diagnostics": []}

    def _is_active(self, record):
        return record["enabled"] and record["trust"] == "user-local" and self._package(record).is_dir()

    def _package(self, record):
        return self.data / record["cache_path"]

    def _record(self, name):
        return self.records.get(name) or _refuse("unknown-plugin", f"plugin `{name}` is not installed")

    def _update(self, name, **fields):
        self._record(name).update(fields)
        self._save()
        return self.records[name]

    def _save(self, uncache=None, source=None):
        if "noop" in self.faults:
            return
        if uncache:
            shutil.rmtree(self.data / "plugins/cache/local" / uncache, ignore_errors=True)
        if source:
            shutil.copytree(source, self._package(self.records[uncache]))
        _write(self.registry, {"version": 1, "plugins": self.records})


def main(args):
    beside = Path(__file__).resolve().parent
    with open(beside / CALLS, "a") as calls:
        calls.write(json.dumps({"args": args, "env": dict(os.environ)}) + "\n")
    orders = _read(beside / ORDERS)
    command, operands = _parse(args)
    subjects = [None, *map(_plugin_name, operands)]
    faults = {fault for fault, on, plugin in orders["faults"] if on == command and plugin in subjects}
    if "hang" in faults:
        time.sleep(600)
    if "fail" in faults:
        _refuse("injected", f"{command} failed on purpose")
    if "garbage" in faults:
        print("Something unexpected")
    elif command == "--version":
        print(f"Muse Code {orders['version']} ({orders['version']}-R6101.1)")
    else:
        print(json.dumps(getattr(Plugins(faults), command)(*operands)))


def _parse(args):
    """The command and its operands. Only the forms that muse is known to take are accepted."""
    match args:
        case ["--version"]:
            return "--version", []
        case ["plugins", "install", folder, "--scope", "user", "--json"]:
            return "install", [folder]
        case ["plugins", "remove" | "enable" | "disable" | "approve" as command, name, "--json"]:
            return command, [name]
        case ["plugins", "list", "--json"]:
            return "list", []
        case ["skills", "list", "--source", "plugin", "--json"]:
            return "skills", []
    print(f"error: unexpected arguments: {' '.join(args)}", file=sys.stderr)
    sys.exit(2)


def _refuse(code, message):
    print(json.dumps({"error": {"code": code, "message": message}}))
    sys.exit(message)


def _plugin_name(operand):
    manifest = Path(operand, "plugin.json")
    return _read(manifest)["name"] if manifest.is_absolute() and manifest.is_file() else operand


def _skills(bundle):
    return sorted(path.parent.name for path in bundle.glob("skills/*/SKILL.md"))


def _diagnostics(bundle):
    mcp = bundle / "mcp.json"
    return [
        {
            "code": "unsupported-capability",
            "id": f"mcp:{server}",
            "kind": "mcp",
            "message": f"MCP server `{server}` is not activated",
            "path": str(mcp),
            "severity": "warning",
        }
        for server in (_read(mcp)["mcpServers"] if mcp.exists() else [])
    ]


def _digest(bundle):
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, bundle.rglob("*"))):
        digest.update(bytes(path.relative_to(bundle)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _read(path):
    return json.loads(path.read_bytes())


def _write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(json.dumps(value, indent=2))
    partial.replace(path)


if __name__ == "__main__":
    main(sys.argv[1:])
