"""Only an agent's own template may change its plugins."""

import json
import shutil

import pytest

from store.model.bundle import Origin
from store.model.events import Provisioned, RecordSynced
from store.store import Store
from tests.service.serving import eventually
from tests.support.world import snapshot, write


def create(station, **options):
    """Known to the log, with the service stopped."""
    agent = station.create("claude", **options)
    station.serve()
    station.hooked(agent)
    station.stop()
    return agent


def of_the_hub(station, world, *plugins, **options):
    """An agent of the Hub's `web`, beside a `default` with a plugin and an unrelated local `web`. The Hub is down."""
    station.hub.fault = (503, {})
    world.template("base", name="default")
    world.template("unrelated")
    return create(station, from_hub=station.hub.upload(world.template(*plugins, name="uploaded")), **options)


def recorded(agent):
    return [plugin["name"] for plugin in agent.index()["plugins"]]


def refused(world, agent, name="ada"):
    before, events = snapshot(agent.record, stamps=True), world.events(name)
    complaint = world.run("provision", name, "--replace", code=1).stderr
    assert "--template" in complaint
    assert (snapshot(agent.record, stamps=True), world.events(name)) == (before, events)
    drift = world.run("drift", name, "--json", code=None)
    assert "template-changed" not in drift.stdout
    assert "--template" in drift.stderr
    return complaint


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("plugins", [["notes"], []])
def test_a_template_of_the_hub_is_not_taken_for_a_local_one(station, world, older, plugins):
    agent = of_the_hub(station, world, *plugins, older=older)
    assert '"web" is the Hub\'s' in refused(world, agent)
    world.run("provision", "--using", "web", code=1)
    assert recorded(agent) == ["base", *plugins]


@pytest.mark.parametrize("guess", [["default"], ["default", "web"]])
def test_what_the_first_release_guessed_is_not_believed_and_is_corrected(station, world, guess):
    agent = of_the_hub(station, world, "notes")
    state = station.state_of(agent)
    templates = tuple(str(station.scion.root / "templates" / name) for name in guess)
    base, notes = state.revision.bundles
    origin = Origin(path=notes.origin.path, template=templates[1] if templates[1:] else None)
    bundles = base, notes.replace(origin=origin)
    guessed = Provisioned(
        **vars(state.revision) | {"revision": 2, "templates": templates, "bundles": bundles}
    )
    with Store(world.store) as store:
        store.append("ada", [guessed, RecordSynced(revision=2, fingerprint=state.record.fingerprint)])
    assert "is the Hub's" in refused(world, agent)

    station.hub.fault, before = None, snapshot(agent.record, stamps=True)
    station.serve()
    eventually(lambda: station.state_of(agent).templates[-1] == "hub://web")
    assert snapshot(agent.record, stamps=True) == before
    station.hub.upload(world.template("notes", "search", name="uploaded"))
    world.run("provision", "--using", "web")
    assert recorded(agent) == ["base", "notes", "search"]
    now = station.state_of(agent).bundles["notes"].origin
    assert (now.template, now.source) == ("hub://web", origin.source)


def test_a_template_that_the_user_names_is_remembered_until_scion_stages_its_own(station, world):
    agent = of_the_hub(station, world, "notes")
    world.run("provision", "ada", "--template", world.template("notes").resolve())
    world.template("notes", "search")
    world.run("provision", "ada")
    assert recorded(agent) == ["base", "notes", "search"]
    agent.stage()
    world.run("drift", "ada", code=None)
    refused(world, agent)


def test_an_agent_cannot_hide_that_its_template_is_the_hubs(station, world):
    agent = of_the_hub(station, world, older=True)
    write(agent.home / "agent-info.json", json.dumps({"template": "web", "phase": "created"}))
    refused(world, agent)


def test_a_plugin_can_be_added_beside_the_hubs(station, world):
    agent = of_the_hub(station, world, "notes")
    world.run("add", world.bundle("extra", template="loose"), "--agent", "ada")
    assert recorded(agent) == ["base", "notes", "extra"]
    refused(world, agent)


def test_live_sync_follows_no_namesake(station, world):
    agent = of_the_hub(station, world, "notes")
    world.run("add", world.bundle("extra", template="loose"), "--agent", "ada", "--sync", "live")
    station.serve()
    station.service.says('"web" is the Hub\'s')
    world.bundle("extra", template="loose", version="2.0.0")
    eventually(lambda: station.state_of(agent).bundles["extra"].version == "2.0.0")
    assert list(station.state_of(agent).bundles) == ["base", "notes", "extra"]


def test_a_template_that_is_gone_is_not_replaced_by_the_hubs_copy(station, world):
    web = world.template("notes")
    agent = create(station)
    shutil.rmtree(web)
    shutil.copytree(world.template(name="other"), station.scion.root / "storage/local/templates/global/web")
    assert '"web" was not found' in refused(world, agent)


def test_a_projects_template_that_is_gone_is_not_replaced_by_the_global_one(station, world):
    own = station.scion.folder / "shop/.scion/templates/web"
    shutil.copytree(world.template("notes"), own)
    agent = create(station, layout="plain")
    shutil.rmtree(own)
    world.template("unrelated")
    assert "was not found" in refused(world, agent, "ada@shop")


@pytest.mark.parametrize("scope", ["users/u1", "groves/0123"])
def test_an_older_agent_may_be_of_any_scope_of_the_hub(station, world, scope):
    stored = station.scion.root / "storage/local/hubs/h1/templates" / scope / "web"
    shutil.copytree(world.template("notes"), stored)
    station.hub.fault = (503, {})
    agent = create(station, older=True)
    world.template("unrelated")
    assert str(stored) in refused(world, agent)


def test_another_projects_template_in_the_hub_is_no_rival(station, world):
    web = world.template("notes")
    station.scion.create("bo", "claude", layout="marker")
    project = station.hub.agents[0]["projectId"]
    shutil.copytree(web, station.scion.root / "storage/local/templates/groves" / project / "web")
    station.hub.fault = (503, {})
    agent = create(station, older=True)
    world.template("notes", "search")
    world.run("provision", "ada")
    assert recorded(agent) == ["notes", "search"]


def test_a_private_file_that_scion_staged_is_no_change_to_the_template(station, world):
    world.bundle("notes", files={".env": "A=1"})
    world.template("notes")
    create(station)
    assert "template-changed" not in world.run("drift", "--json", code=None).stdout
