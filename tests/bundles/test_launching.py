import pytest

from controller.bundles.loader import load_working_copy
from store.model.bundle import Origin
from store.staged.stage import Stage
from tests.bundles.samples import bundle, mcp

FILES = {
    "main.js": "",
    "main.py": "",
    "imports.js": 'import {\n  a,\n} from "@scope/sdk/part.js";\n',
    "pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "crlf": "#!/usr/bin/env node\r\n",
    "bom": "\ufeff#!/bin/sh\n",
    "package.json": {"name": "@me/own", "bin": "dist/cli.js", "dependencies": {"@scope/sdk": "1"}},
}


def load(tmp_path, command, args=(), pass_env=(), **fields):
    server = {"type": "stdio", "command": command, "args": list(args), **fields}
    folder = bundle(tmp_path / "p", FILES | {"mcp.json": mcp(s=server)})
    for name in ("pointer", "crlf", "bom"):
        (folder / name).chmod(0o755)
    (folder / "out").symlink_to(tmp_path)
    return load_working_copy(folder, Stage(), Origin(path=""), pass_env=pass_env)


@pytest.mark.parametrize(
    ("command", "args", "fields", "reason"),
    [
        ("python3", ["${PLUGIN_ROOT}/dist/main.py"], {}, '"dist/main.py", which is not in the plugin; build'),
        ("python3", ["-u", "server"], {}, '"server", which is not in the plugin'),
        ("uv", ["run", "server.py"], {}, '"server.py", which is not in the plugin'),
        ("uv", ["run", "--frozen", "--with", "mcp", "server.py"], {}, '"server.py", which is not in'),
        ("uv", ["--directory", "${PLUGIN_ROOT}", "run", "server.py"], {}, '"server.py", which is not in'),
        ("deno", ["run", "--allow-net", "src/a.ts"], {}, '"src/a.ts", which is not in'),
        ("node", ["--import", "tsx", "src/a.ts"], {}, '"src/a.ts", which is not in'),
        ("sh", ["-c", 'exec node "${PLUGIN_ROOT}/dist/a.js"'], {}, '"dist/a.js", which is not in'),
        ("node", ["${HOME}/a.js"], {}, "${HOME}, which is not expanded"),
        ("npm", ["exec", "--", "@me/own"], {}, '"dist/cli.js" is not built'),
        ("tool", [], {"env": {"API_KEY": "$MY_KEY"}}, "add --pass-env API_KEY"),
        ("tool", ["--config=${PLUGIN_ROOT}/conf"], {}, '"conf", which is not in the plugin'),
        (
            "uv",
            ["--directory", "${PLUGIN_ROOT}/server", "run", "x"],
            {},
            '"server", which is not in the plugin',
        ),
        ("python3", ["${CLAUDE_PLUGIN_ROOT}/main.py"], {}, "write ${PLUGIN_ROOT}"),
        ("python3", ["$PLUGIN_ROOT/main.py"], {}, "write ${PLUGIN_ROOT}"),
        ("node", ["${extensionPath}/main.js"], {}, "write ${PLUGIN_ROOT}"),
        ("tool", [], {"env": {"D": "${CLAUDE_PLUGIN_DATA}"}}, "write ${PLUGIN_DATA}"),
        ("./pointer", [], {}, "Git LFS pointer"),
        ("java", ["-jar", "${PLUGIN_ROOT}/pointer"], {}, "Git LFS pointer"),
        ("main.py", [], {}, 'write "./main.py"'),
        ("node", ["--no-warnings", "${PLUGIN_ROOT}/../a.js"], {}, '"../a.js", which is not in the plugin'),
        ("./crlf", [], {}, "CRLF"),
        ("./bom", [], {}, "byte-order mark"),
        ("tool", [], {"cwd": "./out"}, "a link or special file"),
        ("npx", ["-y", "@me/own"], {}, '"dist/cli.js" is not built'),
        ("npx", ["own"], {}, '"dist/cli.js" is not built'),
        ("node", ["imports.js"], {}, 'imports "@scope/sdk"'),
        ("tool", [], {"env": {"MODE": "${MODE}"}}, "add --pass-env MODE"),
        ("tool", [], {"env": {"A": "hunter2 ${env:API_TOKEN}"}}, "add --pass-env A"),
        ("tool", ["--key", "${API_KEY}"], {}, "add --pass-env API_KEY"),
        ("tool --token hunter2", [], {}, "single executable token"),
        ("tool", [], {"env": {"TOKEN=hunter2": ""}}, "invalid variable name"),
    ],
)
def test_a_server_that_cannot_work_is_skipped_with_its_fix(tmp_path, command, args, fields, reason):
    loaded = load(tmp_path, command, args, **fields)
    [skipped] = loaded.skipped
    assert reason in skipped.reason and not loaded.servers
    assert "hunter2" not in loaded.to_json()


@pytest.mark.parametrize(
    ("command", "args", "fields"),
    [
        ("node", ["main"], {}),
        ("node", ["crlf"], {}),
        ("node", ["-e", "run()"], {}),
        ("node", ["main.js", "--output", "${PLUGIN_ROOT}/a.json", "--db=${PLUGIN_ROOT}/a.sqlite"], {}),
        ("node", ["main.js", "${PLUGIN_ROOT}/logs/a.txt", "${PLUGIN_DATA}/a.js", "example.com"], {}),
        ("node", ["installed.js"], {"cwd": "${PLUGIN_DATA}"}),
        ("node", ["-r", "installed", "main.js"], {}),
        ("uv", ["run", "--with", "helper.py", "main.py"], {}),
        ("sh", ["-c", "npm run build && node ${PLUGIN_ROOT}/dist/a.js"], {}),
        ("sh", ["-c", "python3 ${PLUGIN_ROOT}/main.py"], {}),
        ("sh", ["-c", ""], {}),
        ("ruby", ["-S", "installed"], {}),
        ("python3", ["-m", "package.server"], {}),
        ("sh", ["-c", '"$PLUGIN_ROOT"/main.py ${API_KEY}'], {}),
        ("uv", ["run", "--directory", "${PLUGIN_DATA}", "server.py"], {}),
        ("npx", ["-y", "other.js"], {}),
        ("npx", ["-y", "@me/own@latest"], {}),
        ("npx", ["-y", "@me/own"], {"cwd": "${PLUGIN_DATA}"}),
        ("npx", ["remote", "--header", "Authorization:${AUTH}"], {"env": {"AUTH": "none"}}),
        ("tool", ["${UNKNOWN}"], {"env": {"TEXT": "${UNKNOWN}", "PYTHONPATH": "${PLUGIN_ROOT}/lib"}}),
        ("tool", [], {"env": {"API_KEY": "${API_KEY}"}, "pass_env": ("API_KEY",)}),
    ],
)
def test_a_server_that_may_work_is_kept(tmp_path, command, args, fields):
    loaded = load(tmp_path, command, args, **fields)
    assert (loaded.skipped, list(loaded.servers)) == ((), ["s"])


@pytest.mark.parametrize(
    ("server", "warning"),
    [
        ({"type": "stdio", "command": "tool", "args": ["${workspaceFolder}"]}, "arrives as written"),
        ({"type": "sse", "url": "https://example.com/?key=${KEY}"}, '"url" refers to the variable KEY'),
        (
            {"type": "sse", "url": "https://example.com/", "headers": {"Authorization": "Bearer ${TOKEN}"}},
            '"Authorization" in "headers" refers to the variable TOKEN',
        ),
    ],
)
def test_a_variable_that_nothing_fills_in_is_named(tmp_path, server, warning):
    loaded = load_working_copy(bundle(tmp_path, {"mcp.json": mcp(s=server)}), Stage(), Origin(path=""))
    [found] = loaded.warnings
    assert warning in found and loaded.servers
