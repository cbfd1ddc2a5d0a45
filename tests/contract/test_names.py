"""Names that clash, and entries that a user shares with us."""

import json
import shutil

import pytest

from tests.contract.subject import having, only
from tests.support.files import put, write

shared_servers = having("shares_server_names")
shared_skills = having("shares_skill_names")
one_table = having("server_table")


def remote(path, **more):
    return {"type": "streamable-http", "url": f"https://example.com/{path}", **more}


def skill_names(subject, plugin):
    return [text.split("\n")[1] for text in subject.skills(plugin).values()]


@shared_servers
def test_the_later_plugins_server_is_renamed_until_the_earlier_goes(subject, world):
    world.bundle("kit", servers={"api": remote("kit", headers={"X-Kit": "1"})})
    world.bundle("other", server="api")
    warned = subject.apply("kit", "other").stderr
    assert "mcp server api is installed as other-api, because plugin kit has that name" in warned
    assert "api" in subject.servers("kit") and "other-api" in subject.servers("other")

    subject.apply("other")
    assert list(subject.servers("other")) == ["api"]
    assert "url" not in subject.servers("other")["api"] and "headers" not in subject.servers("other")["api"]


@shared_servers
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_users_server_keeps_its_name(subject, world, when):
    if when == "after":
        subject.apply("kit")
    subject.facts.add_own_server(world.home, "kit-server", ["my-own-command"])
    assert "is installed as kit-kit-server, because you have that name" in subject.apply("kit").stderr
    assert "kit-kit-server" in subject.servers("kit") and subject.drift() == set()
    subject.apply()
    assert any("my-own-command" in file.read_text() for file in world.home.rglob("*.*") if file.is_file())
    assert world.saved() == []


@shared_skills
def test_skills_give_way_to_the_users_and_to_earlier_plugins(subject, world):
    for plugin in ("kit", "other"):
        world.bundle(plugin, skill="review")
    warned = subject.apply("kit", "other").stderr
    assert "skill review is installed as other-review, because plugin kit has that name" in warned
    assert skill_names(subject, "kit") + skill_names(subject, "other") == [
        "name: review",
        "name: other-review",
    ]
    subject.facts.add_own_skill(world.home, "review")
    subject.start()
    assert skill_names(subject, "kit") == ["name: kit-review"]


@only("hermes")
@pytest.mark.parametrize(
    "front_matter",
    [
        'description: review\r\n"name": "review"\r',
        "name: >-\n  review\ndescription: x",
        "{name: review, description: x}",
    ],
)
def test_a_skill_is_renamed_however_its_name_is_written(subject, world, front_matter):
    text = f"---\n{front_matter}\n---\nname: review\n"
    world.bundle("kit", skill=None, files={"skills/review/SKILL.md": text})
    subject.facts.add_own_skill(world.home, "review")
    subject.apply("kit")
    before, _, after = text.removesuffix("name: review\n").rpartition("review")
    installed = subject.skills_folder("kit") / "kit-review/SKILL.md"
    assert installed.read_bytes().decode() == f"{before}kit-review{after}name: review\n"


@having("forbids_dots")
def test_plugins_that_differ_only_in_a_dot_stay_apart(subject):
    plugins = ["a.b", "a-b", "a.-b", "a-.b"]
    subject.apply(*plugins)
    folders = [path.name for path in subject.root("a-b").parent.iterdir()]
    assert len(folders) == 4 and not any("." in name for name in folders)


@one_table
def test_a_users_key_in_our_entry_follows_updates_and_is_saved_at_removal(subject, world):
    world.bundle("kit", servers={"api": remote("one", headers={"X-Old": "1"})})
    subject.apply("kit")
    put(subject.registry_file, subject.facts.server_table, "api", "headers", "Authorization", value="mine")
    assert subject.drift() == set()

    world.bundle("kit", servers={"api": remote("two", headers={"X-New": "2"})})
    subject.apply("kit")
    assert subject.servers("kit")["api"]["headers"] == {"Authorization": "mine", "X-New": "2"}
    assert "Authorization" not in json.dumps(world.events())

    subject.apply()
    assert list(map(json.loads, world.saved())) == [{"headers": {"Authorization": "mine"}}]


@one_table
def test_a_users_key_never_passes_to_another_plugins_server(subject, world):
    for plugin in ("kit", "other"):
        world.bundle(plugin, servers={"api": remote(plugin)})
    subject.apply("kit", "other")
    put(subject.registry_file, subject.facts.server_table, "api", "headers", "Authorization", value="mine")
    subject.apply("other", "kit")
    assert subject.servers("other")["api"]["url"].endswith("/other")
    assert "mine" not in json.dumps(subject.servers("other")["api"])
    assert len(world.saved()) == 1


@only("gemini-cli", "copilot")
def test_names_stay_while_the_users_file_cannot_be_read(subject, world):
    subject.facts.add_own_server(world.home, "kit-server", ["mine"])
    subject.apply("kit")
    write(
        world.home
        / (".gemini/settings.json" if subject.name == "gemini-cli" else ".copilot/mcp-config.json"),
        "{",
    )
    subject.start()
    assert list(subject.servers("kit")) == ["kit-kit-server"]


@shared_skills
def test_a_users_skill_that_links_out_of_the_home_keeps_its_name(subject, world):
    folder = subject.facts.add_own_skill(world.home, "kit-skill").parent
    folder.symlink_to(folder.rename(world.root / "dotfiles"))
    subject.apply("kit")
    assert skill_names(subject, "kit") == ["name: kit-kit-skill"]


@shared_skills
def test_a_renamed_skill_is_updated_after_the_store_is_lost(subject, world):
    subject.facts.add_own_skill(world.home, "kit-skill")
    subject.apply("kit")
    shutil.rmtree(world.store)
    world.bundle("kit", version="2.0.0")
    subject.apply("kit")
    assert skill_names(subject, "kit") == ["name: kit-kit-skill"]
