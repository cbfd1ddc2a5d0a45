"""The Hub's flag, and where its token may go."""

import pytest

from controller.scion.hub import Hub, HubUnknown
from store.errors import UsageError
from tests.service.serving import eventually
from tests.standins import scion_hub


def client(station, **env):
    return Hub(station.hub.url, station.scion.root, env)


@pytest.mark.parametrize(
    "fault",
    [
        (401, {}),
        (503, {"error": {"code": "settings_unavailable"}}),
        (200, b"<html>"),
        (200, {"experiments": []}),
        (200, {"experiments": [{"name": "hub.agent_plugins"}]}),
        (200, {"experiments": [{"name": "hub.agent_plugins", "enabled": None}]}),
    ],
)
def test_a_doubtful_answer_is_unknown(station, fault):
    station.hub.fault = fault
    for question in (client(station).flag, client(station).projects):
        with pytest.raises(HubUnknown):
            question()


def test_the_token_comes_from_the_variable_then_its_file_then_scions(station, tmp_path):
    assert client(station).flag() is True
    station.hub.token, station.hub.flag = "other", False
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfother\r\n")
    assert client(station, SCION_DEV_TOKEN_FILE=str(tmp_path / "token")).flag() is False
    assert (
        client(station, SCION_DEV_TOKEN="other", SCION_DEV_TOKEN_FILE=str(tmp_path / "none")).flag() is False
    )
    with pytest.raises(HubUnknown, match="refusing the token"):
        client(station).flag()
    with pytest.raises(HubUnknown, match=r"^the token is not one line of plain text$"):
        client(station, SCION_DEV_TOKEN="secret\nmore").flag()


def test_the_token_follows_no_redirect_and_no_proxy(station, monkeypatch):
    elsewhere = scion_hub.Hub(station.hub.token)
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.setenv("no_proxy", "")
    station.hub.fault = (307, {}, ("Location", f"{elsewhere.url}/api/v1/admin/experiments"))
    with pytest.raises(HubUnknown, match="307"):
        client(station).flag()
    elsewhere.close()
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://hub.invalid", "loopback address or use https"),
        ("http://localhost.invalid", "loopback address or use https"),
        ("127.0.0.1:1", "address alone"),
        ("https://me:secret@hub.invalid", "address alone"),
    ],
)
def test_an_unsafe_address_is_refused_before_any_call(tmp_path, url, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        Hub(url, tmp_path, {})
    assert "secret" not in str(refusal.value)


def test_every_page_is_read_even_after_a_stale_cursor(station):
    station.hub.agents = [{"projectId": f"p{number}"} for number in range(7)]
    station.hub.page_size, station.hub.stale_cursors = 3, 1
    assert client(station).projects() == {f"p{number}" for number in range(7)}


def test_only_a_known_off_outweighs_a_staged_index(station, world, containers):
    station.serve()
    agent = station.create("antigravity", "notes")

    def start_while(flag, fault=None):
        """The start is staged with the flag on; then the Hub changes."""
        station.hub.flag, station.hub.fault = True, None
        agent.prepare()
        station.stop()
        station.hub.flag, station.hub.fault = flag, fault
        station.serve()
        eventually(lambda: station.events("hub_flag_read")[-1]["on"] == (None if fault else flag))
        station.create("codex", name=f"marker-{len(station.managed())}")
        for hook in agent.hooks():
            agent.run_hook(hook)
        return agent.status()["installed"]

    assert start_while(True, fault=(401, {"echo": station.hub.token})) == ["notes"]
    assert start_while(False) == []
    station.hub.flag = True  # sooner than we would poll it
    agent.start()
    assert agent.status()["installed"] == ["notes"]
    assert not any(
        station.hub.token.encode() in path.read_bytes() for path in world.store.rglob("*") if path.is_file()
    )


def test_an_off_from_before_the_service_stopped_removes_nothing(station, world, containers):
    agent = station.with_packaged_cli(station.create("claude", "notes"), "claude", "other", "2.1.300")
    station.hub.flag = False
    station.serve()
    station.hooked(agent)
    eventually(lambda: station.events("hub_flag_read"))
    station.kill()
    station.hub.flag = True
    agent.start()
    world.run("start", "ada")
    assert agent.status()["installed"] == ["notes"]
