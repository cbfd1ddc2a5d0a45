"""A repository behind a password, on a loopback server."""

import base64
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from controller.sources.address import Address
from tests.support.world import snapshot, write

SECRET = "s3cret-t0ken"


@pytest.fixture
def host(world, repo):
    repo.publish()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            sent = self.headers.get("Authorization", "").removeprefix("Basic ")
            if SECRET not in self.path + base64.b64decode(sent).decode():
                self.reply(401, "text/plain", f"wrong: {self.path} {sent}".encode())
            elif self.path.startswith("/absent"):
                self.reply(404, "text/plain", f"absent: {self.path} {sent}".encode())
            elif self.command == "GET":
                refs = self.upload_pack("--advertise-refs")
                self.reply(200, "application/x-git-upload-pack-advertisement", refs)
            else:
                self.reply(200, "application/x-git-upload-pack-result", self.upload_pack())

        do_POST = do_GET

        def upload_pack(self, *options):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            command = ["git", "upload-pack", "--stateless-rpc", *options, repo.folder]
            env = world.env | {"GIT_PROTOCOL": "version=2"}
            return subprocess.run(command, input=request, env=env, capture_output=True).stdout

        def reply(self, status, kind, body):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def assert_no_leak(world, result):
    everything = result.output + str([snapshot(world.store), snapshot(world.home), snapshot(world.user_home)])
    for form in ("s3cret", base64.b64encode(b"me:s3cret").decode()):
        assert form not in everything


@pytest.mark.parametrize(
    "url", ["http://me:{secret}@{host}/r", "http://{secret}:@{host}/r", "http://{host}/r?t={secret}"]
)
def test_a_credential_is_used_and_kept_nowhere(world, host, add, added, url):
    world.env["GIT_TRACE"] = str(world.user_home / "trace")
    assert_no_leak(world, add(url.format(secret=SECRET, host=host), "--yes"))
    assert added()["notes"]["origin"]["url"] == f"http://{host}/r"


@pytest.mark.parametrize(
    "url",
    [
        "http://me:{secret}@{host}/absent",
        "http://me:s3cret-wrong@{host}/r",
        "http://s3cret-wrong@{host}/r",
        "http://{host}/absent?t={secret}&b=s3cret%20two",
        "http://me:s3cret/with-slash@{host}/r",
        "http://me:12/s3cret@{host}/r",
        "http://me:s3cret?x@{host}/r",
        "http://s3cret#x@{host}/r",
        "htp://me:{secret}@{host}/r",
        "http:/me:{secret}@{host}/r",
        "me:{secret}@{host}/r",
        "{host}/r?t={secret}",
    ],
)
def test_a_failure_does_not_show_it(world, host, add, url):
    result = add(url.format(secret=SECRET, host=host), "--yes", code=None)
    assert result.exit_code
    assert_no_leak(world, result)


def test_update_needs_a_credential_helper_and_says_so(world, repo, host, add, added):
    add(f"http://me:{SECRET}@{host}/r", "--yes")
    repo.publish(version="2")
    assert "credential helper" in world.run("update", "--yes", code=1).stderr
    write(world.user_home / ".gitconfig", "[credential]\nhelper = store\n")
    write(world.user_home / ".git-credentials", f"http://me:{SECRET}@{host}\n")
    world.run("update", "--yes")
    assert added()["notes"]["version"] == "2"


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("git@example.com:team/r.git", "git@example.com:team/r.git"),
        ("ssh://git:pw@example.com:22/r", "ssh://git@example.com:22/r"),
        ("HTTPS://a@b:p@w@[::1]:8/@team/r?x", "https://[::1]:8/@team/r"),
    ],
)
def test_what_is_logged_still_names_the_repository(given, public):
    assert Address.parse(given).public == public
