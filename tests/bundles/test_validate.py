from pathlib import Path

import pytest

from tests.bundles.samples import bundle, load, run, skill, verdict

CORPUS = sorted(path.parent for path in Path(__file__).parents[3].glob("shared/corpus/*/plugin.json"))


def test_each_path_gets_a_result_and_one_failure_fails_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle(tmp_path / "good", {"skills/a/SKILL.md": skill("a")}, version="1\x1b[2J")
    result = run("absent", "good", "good/plugin.json")
    assert (result.exit_code, result.stderr) == (1, "")
    assert result.stdout.splitlines() == [
        'FAIL absent: plugin at "absent": cannot open the folder: No such file or directory',
        "ok   good: demo 1\\x1b[2J, 1 skill, 0 servers",
        "ok   good/plugin.json: demo 1\\x1b[2J, 1 skill, 0 servers",
    ]


def test_warnings_are_shown_once_and_fail_only_when_strict(tmp_path):
    (tmp_path / "scion-agent.yaml").write_text("agent_plugins: [{path: p}]")
    folder = bundle(tmp_path / "p", hooks={})
    result = run(tmp_path, folder)
    assert result.exit_code == 0
    assert result.stderr == 'warning: plugin "demo": unknown manifest field "hooks" ignored\n'
    assert "template with 1 plugin (1 warning)" in result.stdout
    assert run("--strict", folder).exit_code == 1


@pytest.mark.parametrize("folder", CORPUS, ids=lambda folder: folder.name)
def test_published_bundles_install_unchanged(folder):
    assert len(verdict(folder)["warnings"]) <= 1
    loaded, _ = load(folder)
    assert len(loaded.skills) == len(list(folder.glob("skills/*/SKILL.md")))
    assert (loaded.skipped, loaded.clean) == ((), loaded.digest)
