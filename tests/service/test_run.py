import signal
import subprocess

from tests.service.serving import add_agent, skill, triggers
from tests.support.world import write


def run(world, *args, **options):
    process = world.spawn("run", *args, stdin=subprocess.PIPE)
    return process, *process.communicate(**options)


def test_it_starts_the_agent_and_becomes_the_command(world):
    home = add_agent(world, "a")
    skill(home).unlink()
    world.env["CLAUDE_CONFIG_DIR"] = "/the/users/own"
    script = f'test -f "{skill(home)}" && read line && echo "$$ $HOME [$CLAUDE_CONFIG_DIR] $line $1"; exit 7'
    process, out, _ = run(world, "a", "--", "sh", "-c", script, "sh", "--help", input="typed\n")
    assert (process.returncode, out) == (7, f"{process.pid} {home} [] typed --help\n")
    assert triggers(world, "a") == ["apply", "run"]


def test_the_users_own_agent_gets_the_folder_that_its_plugins_are_in(world):
    world.env["CODEX_HOME"] = moved = str(world.root / "codex")
    world.run("apply", world.template("notes"), "--harness", "codex")
    del world.env["CODEX_HOME"]
    assert (
        run(world, "local", "--", "sh", "-c", 'echo "$HOME $CODEX_HOME"')[1] == f"{world.user_home} {moved}\n"
    )


def test_what_starts_a_container_keeps_the_users_home(world):
    add_agent(world, "a", "--mount", "/home/scion")
    assert run(world, "a", "--", "sh", "-c", 'echo "$HOME"')[1] == f"{world.user_home}\n"


def test_the_command_runs_whatever_a_plugin_does(world):
    write(add_agent(world, "a", harness="codex") / ".codex/config.toml", "[broken")
    process, out, err = run(world, "a", "--", "sh", "-c", "echo ran")
    assert (process.returncode, out) == (0, "ran\n")
    assert "config.toml" in err


def test_the_command_can_be_ended_by_a_broken_pipe(world):
    add_agent(world, "a")
    assert run(world, "a", "--", "sh", "-c", "kill -PIPE $$")[0].returncode == -signal.SIGPIPE


def test_a_harness_that_has_no_plugins_is_pointed_out(world):
    add_agent(world, "a")
    write(world.bin / "codex", "#!/bin/sh\n").chmod(0o755)
    assert "a has its plugins in claude, not in codex" in run(world, "a", "--", "codex")[2]


def test_a_mistake_or_a_dry_run_starts_and_runs_nothing(world):
    skill(add_agent(world, "a")).unlink()
    assert "no such program" in world.run("run", "a", "--", "cladue", code=127).stderr
    assert 'no agent is named "b"' in world.run("run", "b", "--", "sh", code=1).stderr
    assert "restored" in world.run("run", "a", "--dry-run", "--", "sh", "-c", "exit 1").stdout
    assert triggers(world, "a") == ["apply"]
