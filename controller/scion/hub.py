"""The Hub's API. Every failure is `HubUnknown`: none may be taken for "off" or "no agents"."""

import hashlib
import ipaddress
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import httpx
from pydantic import AliasPath, BaseModel, Field, StrictBool, ValidationError

from store.errors import PlugkeepError, UsageError
from store.text import printable

FLAG = "hub.agent_plugins"

_TIMEOUT = 3.0
_MAX_PAGES = 1000
_MAX_REPLY = 32 << 20

Reply = TypeVar("Reply", bound=BaseModel)


class HubUnknown(PlugkeepError):
    """Its text never quotes the Hub or the token."""

    def __init__(self, why: str, status: int = 0, *, unexpected: bool = False) -> None:
        super().__init__(why)
        self.status = status
        self.unexpected = unexpected or status in (404, 405)  # it works, but not as we assume


class _Experiment(BaseModel):
    name: str
    enabled: StrictBool


class _Experiments(BaseModel):
    experiments: list[_Experiment]


class _Present(BaseModel):
    """An object whose content is of no use to us, and may hold secrets."""


class HubAgent(BaseModel):
    slug: str = ""  # the name of its agent directory
    phase: str = ""
    project: str = Field("", alias="projectId")
    project_name: str = Field("", alias="project")
    applied: _Present | None = Field(None, alias="appliedConfig")  # None: the Hub does not say
    # Empty if the Hub did not supply its template.
    template_id: str = Field(
        "", pattern=r"^[\w-]*$", max_length=128, validation_alias=AliasPath("appliedConfig", "templateId")
    )


class _Agents(BaseModel):
    agents: list[HubAgent] | None  # Go writes an empty list as null
    cursor: str | None = Field(None, alias="nextCursor")


class _Provider(BaseModel):
    path: str = Field("", alias="localPath")


class _Providers(BaseModel):
    providers: list[_Provider] | None


class TemplateFile(BaseModel):
    path: str
    size: int = Field(ge=0)
    hash: str = Field(pattern=r"^sha256:[0-9a-f]{64}$")
    mode: str = Field("", pattern=r"^[0-7]*$")

    @property
    def executable(self) -> bool:
        return bool(int(self.mode or "0", 8) & 0o111)


class TemplateManifest(BaseModel):
    id: str
    slug: str = Field(pattern=r"^\w[\w.-]*$", max_length=128)  # a count in the pattern would take 13 MB
    scope: str = Field(pattern=r"^[a-z]{1,32}$")
    status: str = ""
    storage_path: str = Field("", alias="storagePath")
    files: list[TemplateFile] | None = None


class Hub:
    def __init__(self, url: str, scion_dir: Path, env: Mapping[str, str]) -> None:
        address = _address(url)
        self.url = url
        self._env = env
        self._storage = scion_dir / "storage/local"
        self._token_file = Path(env.get("SCION_DEV_TOKEN_FILE") or scion_dir / "dev-token")
        # httpx follows no redirect. With a transport of ours, it also takes no proxy from the environment.
        self._client = httpx.Client(base_url=address, timeout=_TIMEOUT, transport=_transport(address))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def flag(self) -> bool:
        """From the admin's list: the ordinary one leaves server-side experiments out."""
        for experiment in self._get("admin/experiments", _Experiments).experiments:
            if experiment.name == FLAG:
                return experiment.enabled
        raise HubUnknown(f"it does not list {FLAG}", unexpected=True)

    def projects(self) -> set[str]:
        """The ids of the projects that have agents."""
        return {agent.project for agent in self.agents(view="compact") if agent.project}

    def agents(self, **filters: str) -> list[HubAgent]:
        try:
            return list(self._agents(filters))
        except HubUnknown as error:
            if error.status != 400:  # how it refuses a cursor that has gone stale
                raise
            return list(self._agents(filters))

    def folders(self, project: str) -> list[Path]:
        """Where the project is linked, on this machine or on another."""
        providers = self._get(f"projects/{quote(project, safe='')}/providers", _Providers).providers
        paths = (each.path for each in providers or ())
        return [Path(path) for path in paths if path.startswith("/") and printable(path) == path]

    def template(self, template_id: str) -> TemplateManifest:
        manifest = self._get(f"templates/{quote(template_id, safe='')}", TemplateManifest)
        if manifest.id != template_id:
            raise HubUnknown("it answered with another template", unexpected=True)
        return manifest

    def file(self, template: TemplateManifest, file: TemplateFile) -> Iterator[bytes]:
        """Raises after the last chunk unless they are what the manifest lists.

        Unless it is stored on this machine, the Hub itself is asked: its download addresses may be another host's.
        """
        if (stored := self._stored(template, file)) is not None:
            yield stored
            return
        path = f"templates/{quote(template.id, safe='')}/files/{quote(file.path)}"
        hasher = hashlib.sha256()
        for chunk in self._stream(path, {"raw": "1", "hash": file.hash}, file.size):
            hasher.update(chunk)
            yield chunk
        if f"sha256:{hasher.hexdigest()}" != file.hash:
            raise HubUnknown("it sent a file that does not match its hash", unexpected=True)

    def _stored(self, template: TemplateManifest, file: TemplateFile) -> bytes | None:
        """From a workstation's storage, which holds blobs or, in older Hubs, a folder. The hash decides."""
        top, sha = template.storage_path, file.hash.removeprefix("sha256:")
        for path in (f"{top}.blobs/{sha}", f"{top}/{file.path}") if top else ():
            with suppress(OSError):
                copy = self._storage / path
                fits = copy.is_file() and copy.stat().st_size == file.size
                if fits and hashlib.sha256(data := copy.read_bytes()).hexdigest() == sha:
                    return data
        return None

    def _agents(self, filters: Mapping[str, str]) -> Iterator[HubAgent]:
        query = {**filters, "limit": "500"}
        for _ in range(_MAX_PAGES):
            page = self._get("agents", _Agents, query)
            yield from page.agents or ()
            if not page.cursor:
                return
            query["cursor"] = page.cursor
        raise HubUnknown("its list of agents does not end", unexpected=True)

    def _get(self, path: str, shape: type[Reply], query: Mapping[str, str] | None = None) -> Reply:
        try:
            return shape.model_validate_json(b"".join(self._stream(path, query, _MAX_REPLY)))
        except ValidationError:
            raise HubUnknown("its answer was not understood", unexpected=True) from None

    def _stream(self, path: str, query: Mapping[str, str] | None, limit: int) -> Iterator[bytes]:
        try:
            with self._client.stream("GET", f"api/v1/{path}", params=query, headers=self._headers()) as reply:
                if (status := reply.status_code) != 200:
                    refused = ", refusing the token" if status in (401, 403) else ""
                    raise HubUnknown(f"it answered {status}{refused}", status)
                for chunk in reply.iter_bytes():
                    if (limit := limit - len(chunk)) < 0:
                        raise HubUnknown("its answer is too large")
                    yield chunk
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise HubUnknown(f"it cannot be reached ({type(error).__name__})") from None

    def _headers(self) -> dict[str, str]:
        """Read for each call, since the Hub may write its token after we start."""
        try:
            token = self._env.get("SCION_DEV_TOKEN") or self._token_file.read_text("utf-8-sig", "replace")
        except OSError as error:
            raise HubUnknown(f"there is no token ({self._token_file}: {error.strerror})") from None
        token = token.strip()
        if not (token and token.isascii() and token.isprintable()):
            raise HubUnknown("the token is not one line of plain text")
        return {"Authorization": f"Bearer {token}"}


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
        raise UsageError("--hub is the Hub's address alone, such as http://127.0.0.1:8080")
    if address.scheme == "http" and not _is_loopback(address.host):
        raise UsageError("--hub must be a loopback address or use https, since Scion's token is sent to it")
    return address


def _transport(address: httpx.URL) -> httpx.HTTPTransport:
    """Only the variables that bear on this address count. A Hub on this machine is never reached by proxy."""
    trust = _certificates() if address.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    proxies = {} if _is_loopback(address.host) or proxy_bypass(address.netloc.decode()) else getproxies()
    if not (kind := next(filter(proxies.get, ("https", "all")), None)):
        return httpx.HTTPTransport(verify=trust)
    try:
        proxy = httpx.URL(proxies[kind] if "://" in proxies[kind] else f"http://{proxies[kind]}")
        if proxy.host and (proxy.port or 0) in range(1 << 16):
            return httpx.HTTPTransport(verify=trust, proxy=proxy)
    except (httpx.InvalidURL, ValueError, ImportError):  # the last for SOCKS, unless socksio is installed
        pass
    raise PlugkeepError(  # never with its value, which may hold a password
        f"the Hub cannot be reached through {kind.upper()}_PROXY, which is not an http or https proxy's address; "
        f"set HTTPS_PROXY to one, or add {address.host} to NO_PROXY"
    )


def _certificates() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        chosen = " or ".join(filter(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR", "SSLKEYLOGFILE")))
        raise PlugkeepError(
            f"https to the Hub cannot be set up ({error.strerror}); correct or unset {chosen or 'SSL_CERT_FILE'}"
        ) from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
