import json
import shutil

import pytest

from controller.bundles.loader import load_bundle
from reconcilers.render.builder import declared_servers
from store.model.bundle import MCP_SCHEMA, Origin
from store.staged.stage import Stage
from tests.bundles.samples import bundle, load, mcp, run, skill, verdict


def stdio(**fields):
    return {"type": "stdio", "command": "node", **fields}


def remote(**fields):
    return {"type": "streamable-http", "url": "https://example.com/mcp", **fields}


def with_server(folder, server):
    bundle(folder, {"mcp.json": mcp(s=server, good=stdio()), "bin/run": "x", "bin/plain": "x"})
    (folder / "bin/run").chmod(0o755)
    shutil.copy(folder / "bin/run", folder / "bin/run token.sh")
    return folder


@pytest.mark.parametrize(
    ("server", "reason"),
    [
        (None, "not an object"),
        ({"command": "x"}, 'missing "type"; add "type": "stdio"'),
        ({"url": "x"}, 'missing "type"; add "type": "streamable-http"'),
        ({"type": []}, '"type" must be a string'),
        (remote(type="http"), 'unknown type "http"; use "streamable-http"'),
        (stdio(url="x"), 'field "url" is not allowed for type "stdio"'),
        ({"type": "stdio"}, 'missing "command"'),
        (stdio(command=None), '"command" must be a string'),
        (stdio(command=""), '"command" is empty'),
        (stdio(command="npx x"), '"command" "npx ..." must be a single executable token'),
        (stdio(command="/bin/sh"), "must be a bare name or a plugin-relative path starting with ./"),
        (stdio(command="${PLUGIN_ROOT}/bin/run"), 'not expanded here, so write "./bin/run"'),
        (stdio(command="./bin/../../x"), '"command" "./bin/../../x" escapes the plugin root'),
        (stdio(command="./no/x"), '"command" "./no/x" not found in the plugin (or a parent is a symlink)'),
        (stdio(command="./bin/x"), '"command" "./bin/x" not found in the plugin;'),
        (stdio(command="./bin"), '"command" "./bin" is not a regular file'),
        (stdio(command="./bin/plain"), "is not executable; run chmod +x"),
        (stdio(command="${NODE}"), "is taken literally"),
        (stdio(cwd="${PLUGIN_ROOT}/absent"), "is not a directory in the plugin"),
        (stdio(args=[1]), '"args" must be an array of strings'),
        (stdio(args=["\0"]), '"args" contains a NUL character'),
        (stdio(env=None), '"env" must be an object of strings'),
        (stdio(env={"PLUGIN_DATA": ""}), '"env" must not set reserved variable PLUGIN_DATA'),
        (stdio(env={"A=": ""}), '"env" has an invalid variable name "A="'),
        (stdio(env={"A": "\0"}), '"env" value for A contains a NUL character'),
        (stdio(cwd=None), '"cwd" must be a string'),
        (stdio(cwd="bin"), '"cwd" "bin" must start with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}; write "./bin"'),
        (stdio(cwd="${PLUGIN_ROOT}x"), "must start with ./"),
        (stdio(cwd="./${PLUGIN_DATA}"), "has a placeholder after its root"),
        (stdio(cwd="${PLUGIN_DATA}//.."), "escapes its root"),
        (stdio(cwd="./\0"), '"cwd" contains a NUL character'),
        ({"type": "sse"}, 'missing "url"'),
        (remote(url=1), '"url" must be a string'),
        (remote(url=""), '"url" is empty'),
        (remote(url="https://a:b/"), '"url" is not a valid URL'),
        (remote(url="http://local\nhost/"), '"url" is not a valid URL'),
        (remote(url="example.com"), '"url" must be an absolute http or https URL'),
        (remote(url="https://@example.com"), '"url" must not contain user information'),
        (remote(url="https://example.com/#"), '"url" must not contain a fragment'),
        (
            remote(url="http://localhost.example.com"),
            '"url" must use https unless the host is localhost or a',
        ),
        (remote(headers=[]), '"headers" must be an object of strings'),
        (remote(headers={"a b": ""}), 'invalid header name "a b"'),
        (remote(headers={"a": "\r\n"}), 'invalid value for header "a"'),
        (remote(headers={"a": "", "A": ""}), 'header "a" duplicates "A"'),
    ],
)
def test_an_invalid_server_is_skipped_alone(tmp_path, server, reason):
    loaded, files = load(with_server(tmp_path, server))
    [skipped] = loaded.skipped
    assert reason in skipped.reason
    assert verdict(tmp_path)["warnings"] == [f'plugin "demo": mcp server "s" skipped: {skipped.reason}']
    assert list(loaded.servers) == ["good"]
    assert json.loads(files["mcp.json"]) == mcp(good=stdio())


@pytest.mark.parametrize(
    "server",
    [
        stdio(command="./bin/run", args=["${HOME}", ""], cwd="./a/../bin"),
        stdio(command="./bin/run token.sh"),
        stdio(cwd="${PLUGIN_ROOT}"),
        stdio(cwd="${PLUGIN_DATA}/new"),
        stdio(env={"TOKEN": "<your token>", "TOKEN_URL": "https://a.test/token"}),
        remote(url="http://localhost:1/x"),
        remote(url="http://127.0.0.2/x"),
        remote(type="sse", url="http://[::1]:8/x", headers={"X-Tenant": "public\ttenant"}),
    ],
)
def test_a_valid_server_is_kept_as_written(tmp_path, server):
    stage = Stage()
    loaded = load_bundle(with_server(tmp_path, server), stage, Origin(path=""))
    assert declared_servers(loaded, stage)["s"].to_dict(defaults=False) == server
    assert (loaded.warnings, loaded.clean) == ((), loaded.digest)


@pytest.mark.parametrize(
    ("server", "advice"),
    [
        (stdio(env={"WHERE": "${HOME}"}), '"WHERE" in "env" arrives as written'),
        (stdio(env={"DB_PASSWORD": "hunter2hunter2"}), '"DB_PASSWORD" in "env" looks like a secret'),
        (stdio(env={"GH": "ghp_" + "hunter2" * 5}), '"GH" in "env" looks like a secret'),
        (remote(headers={"Authorization": "Bearer hunter2"}), '"Authorization" in "headers" looks like a'),
    ],
)
def test_a_likely_mistake_warns_without_showing_a_secret(tmp_path, server, advice):
    result = run("--json", with_server(tmp_path, server))
    assert advice in result.stderr
    assert "hunter2" not in result.output
    assert json.loads(result.stdout)[0]["plugins"][0]["servers"] == ["good", "s"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"mcp.json/x": ""}, "mcp.json is not a regular file"),
        ({"mcp.json": "{"}, "mcp.json: invalid JSON"),
        ({"mcp.json": {"mcpServers": {}}}, 'mcp.json: missing or non-string "$schema"'),
        (
            {"mcp.json": {"$schema": "2"}},
            'mcp.json: unsupported Agent Plugins version "2"; plugkeep supports',
        ),
        ({"mcp.json": mcp() | {"servers": {}}}, 'mcp.json: unknown top-level field "servers"'),
        ({"mcp.json": {"$schema": MCP_SCHEMA}}, 'mcp.json: "mcpServers" must be an object'),
    ],
)
def test_a_faulty_file_disables_mcp_and_keeps_skills(tmp_path, files, reason):
    _, installed = load(bundle(tmp_path, files | {"skills/a/SKILL.md": skill("a")}))
    [warning] = verdict(tmp_path)["warnings"]
    assert warning.startswith(f'plugin "demo": MCP disabled: {reason}')
    assert set(installed) == {"plugin.json", "skills", "skills/a", "skills/a/SKILL.md"}


def test_a_command_inside_a_skipped_skill_is_skipped_too(tmp_path):
    files = {"skills/a/SKILL.md": "", "skills/a/run": "", "mcp.json": mcp(s=stdio(command="./skills/a/run"))}
    loaded, _ = load(bundle(tmp_path, files))
    assert [(skipped.kind, skipped.name) for skipped in loaded.skipped] == [("skill", "a"), ("server", "s")]
