"""A stand-in for Scion's Hub, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Hub:
    def __init__(self, token):
        self.token = token
        self.flag = True
        self.agents = []
        self.linked = {}  # each project's id, to its folder
        self.page_size = 500
        self.stale_cursors = 0  # so many cursors are refused
        self.fault = None  # (status, body, headers) for every request
        self.requests = []
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                hub.requests.append(self.path)
                status, body, *headers = hub.fault or hub.answer(self.path, self.headers["Authorization"])
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for header in (("Content-Length", len(data)), *headers):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, target, authorization):
        if authorization != f"Bearer {self.token}":
            return _error(401, "unauthorized")
        url = urlsplit(target)
        match url.path.split("/")[1:]:
            case ["api", "v1", "experiments"]:
                return 200, {"experiments": []}
            case ["api", "v1", "admin", "experiments"]:
                flag = {
                    "name": "hub.agent_plugins",
                    "default": False,
                    "override": self.flag,
                    "enabled": self.flag,
                }
                return 200, {"revision": 3, "malformed": False, "experiments": [flag]}
            case ["api", "v1", "agents"]:
                return self._page(int(parse_qs(url.query).get("cursor", ["0"])[0]))
            case ["api", "v1", "projects", project, "providers"]:
                paths = [{"localPath": str(self.linked[project])}] if project in self.linked else []
                return 200, {"providers": paths}
        return _error(404, "not_found")

    def _page(self, first):
        if first and self.stale_cursors:
            self.stale_cursors -= 1
            return _error(400, "invalid_cursor")
        end = first + self.page_size
        more = {"nextCursor": str(end)} if end < len(self.agents) else {}
        return 200, {"agents": self.agents[first:end], "totalCount": len(self.agents), **more}


def _error(status, code):
    return status, {"error": {"code": code, "message": code}}
