import subprocess

import pytest

from tests.support.world import snapshot, write

STARTED = "template web notes\nexperiment on\nprovision web --harness codex\nstart\n"


def failure_of(world, text):
    [result] = world.json("simulate", write(world.root / "s/test.scenario", text), code=1)
    assert not result["ok"]
    return result["failure"]


def test_a_failed_expectation_names_file_line_expected_and_found(world):
    good = write(world.root / "good.scenario", STARTED)
    bad = write(world.root / "bad.scenario", f"{STARTED}\n# comment\nexpect installed notes maps\n")
    assert world.run("simulate", bad, good, code=1).stdout.splitlines() == [
        f"FAIL {bad}:7",
        "     step:     expect installed notes maps",
        "     expected: codex to have installed maps, notes",
        "     found:    notes",
        f"ok   {good}",
    ]


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        ("expect installed nothing", "notes"),
        ("expect stale notes", "nothing"),
        ("expect warning", "none"),
        ("expect no call", '"codex --version"'),
        ("expect no change config.toml", "config.toml"),
        ("expect output nonsense", "PLUGIN"),
        ("expect file notes:nowhere", "none"),
        ("expect file notes:plugin.json 2.0.0", "1.0.0"),
        ("expect no file notes:", "notes"),
        ("expect mode 644 notes:bin/server", "755"),
        ("expect saved", "none"),
        ("expect drift", "none"),
        ("disable notes\nexpect no drift", "codex notes disabled"),
        ("! start", "exit 0"),
        ("provision nowhere", "nowhere is not a folder"),
        ("crash at exchange\nstart", "the command ended"),
        ("crash anywhere\nexperiment off", "after 0 effects"),
    ],
)
def test_what_is_untrue_fails(world, lines, found):
    failure = failure_of(world, STARTED + lines)
    assert failure["line"] == 5 + lines.count("\n")
    assert found in failure["found"]


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("strat", '"strat" is not one of advance'),
        ("expect", "is not one of call"),
        ("expect installed", "Missing argument"),
        ("expect no installed notes", "takes no `no`"),
        ("write ~/a 'open", "No closing quotation"),
        ("advance soon", "not a duration"),
        ("cli muse sleepy", "say version"),
        ("cli muse slow later", "not a duration"),
        ("crash at dawn", "the effects are"),
        ("crash at 3", "no command follows"),
        ("for codex", "before the steps"),
        ("! delete ~/a", "goes before"),
        ("delete ~/absent", "~/absent does not exist"),
        ("disable maps", "maps has never been installed for codex"),
        ("bundle maps --from absent", "No such file"),
        # Nothing outside the scratch folder can be named.
        ("write ~/../a", "relative path"),
        ("write ~//a", "relative path"),
        ("delete notes:../..", "relative path"),
        ("delete .", "relative path"),
        ("template ../a", "not a name"),
        ("template a --from ..", "relative path"),
        ("provision --home elsewhere", "No such option"),
        ("start --harness-config elsewhere", "takes only"),
        ("log --follow", "takes only"),
        ("export elsewhere", "is not one of"),
    ],
)
def test_a_bad_line_is_named(world, line, error):
    failure = failure_of(world, STARTED + line)
    assert (failure["line"], failure["step"]) == (5, line)
    assert error in failure["error"]


@pytest.mark.parametrize(
    ("content", "error"),
    [(b"# nothing\n", "no steps"), (STARTED.encode("utf-16"), "UTF-8"), (b"#" * 300_000, "256 KiB")],
    ids=["empty", "utf-16", "large"],
)
def test_a_bad_file_is_refused(world, content, error):
    assert error in failure_of(world, content)["error"]


def test_a_file_saved_on_windows_reads_the_same(world):
    text = f"{STARTED}expect installed notes\n".replace("\n", "\r\n").encode("utf-8-sig")
    world.run("simulate", write(world.root / "test.scenario", text))


def test_a_sweep_names_the_crash_point_that_fails(world):
    failure = failure_of(
        world, f"{STARTED}experiment off\ncrash anywhere\nstart\nexpect file notes:plugin.json"
    )
    assert failure["crashed_at"] > 1


def test_named_folders_are_copied_without_their_links(world):
    bundle = world.bundle("notes")
    (bundle / "link").symlink_to(world.user_home)
    (world.root / "templates/shortcut").symlink_to(world.user_home)
    text = "template web notes\nbundle notes --from web/plugins/notes\nwrite web/plugins/notes/link/a\n"
    text += "expect mode 755 web/plugins/notes/bin/probe\ntemplate other --from shortcut"
    scenario = write(world.root / "templates/test.scenario", text)
    before = snapshot(world.root, stamps=True)
    [result] = world.json("simulate", scenario, code=1)
    assert result["failure"]["line"] == 5
    assert snapshot(world.root, stamps=True) == before


def test_no_process_is_started_and_every_run_is_alike(world, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **_: pytest.fail(f"ran {args}"))
    scenario = write(world.root / "test.scenario", f"{STARTED}advance 2h\nstart --harness muse-code\nlog")
    first, second = (world.run("simulate", "--verbose", scenario).stdout for _ in range(2))
    assert first == second
    assert "> start --harness muse-code" in first
    assert not world.store.exists()
