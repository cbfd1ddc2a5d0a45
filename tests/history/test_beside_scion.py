"""An agent of the Scion stand-in."""

from tests.history.common import drift, explained
from tests.scion.conftest import containers, station  # noqa: F401
from tests.service.serving import eventually


def test_the_hubs_flag_and_a_rollback(station, world, containers):  # noqa: F811
    station.serve()
    agent = station.create("gemini-cli", "notes")
    agent.start()
    agent.stop()
    assert not drift(world)
    world.bundle("notes", version="2.0.0")
    assert drift(world) == {(None, "notes", "template-changed")}
    world.run("provision", "ada")
    world.run("rollback", "ada")
    assert not drift(world)
    station.hub.flag = False
    agent.start()
    eventually(lambda: not station.state_of(agent).harness("gemini-cli").installed)
    told = explained(world, "notes-skill", agent="ada")
    assert (told["state"], told["fixes"]) == ("flag off", [])
    assert "hub.agent_plugins" in told["text"]
    world.run("replay")
