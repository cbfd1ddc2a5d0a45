"""codex reads Agent Plugins itself, from its cache, once config.toml enables them."""

import re
from collections.abc import Iterator

from reconcilers.draft import Draft
from reconcilers.harness import Folder, Harness, Layout, Look, keys
from reconcilers.naming import first_keeps, servers_as_written
from reconcilers.site import MARKETPLACE, PLUGINS, Site
from store.installation import Entry
from store.text import some_of
from store.tree import sha256

CATALOGUE = f"{PLUGINS}/.agents/plugins/marketplace.json"
SKILL_LIMIT = 8000  # bytes of a plugin's SKILL.md that reach the model, in every version tested


def lay_out(draft: Draft) -> Layout:
    name, site, digest = draft.name, draft.site, draft.bundle.digest
    draft.write_mcp_json()
    if sse := [server for server, config in draft.servers.items() if config.type == "sse"]:
        draft.warn(f"codex skips sse server(s): {', '.join(sse)}")
        for server in sse:
            draft.skip_server(server, "codex skips sse servers", quietly=True)
    if long := [skill.name for skill in draft.bundle.skills if skill.size > SKILL_LIMIT]:
        draft.warn(f"codex gives the model only the first {SKILL_LIMIT} bytes of skill(s): {some_of(long)}")
    draft.mention_unused(".mcp.json", "agents", "commands", "hooks", "com.github.copilot")

    cache = f"{_folder(site)}/plugins/cache/{MARKETPLACE}/{name}"
    version = _version_folder(draft.bundle.version)
    config, key = f"{_folder(site)}/config.toml", f"{name}@{MARKETPLACE}"
    listing = {"name": name, "source": {"source": "local", "path": f"./bundles/{name}"}}
    marketplace = {"source_type": "local", "source": site.visible(PLUGINS)}
    return Layout(
        # One step moves both: codex recopies over its cache when the source has another version.
        folders=[
            Folder(cache, draft.tree, inner=version, also=(digest,), takeover="identical"),
            Folder(f"{PLUGINS}/bundles/{name}", draft.pristine, role="source", takeover="always"),
        ],
        entries=[
            Entry(file=f"{PLUGINS}/bundles/.{name}.digest", format="text", value=f"{digest}\n"),
            Entry(file=CATALOGUE, format="json", path=("name",), value=MARKETPLACE),
            Entry(
                file=CATALOGUE, format="json", path=("plugins",), kind="item", match=("name",), value=listing
            ),
            Entry(file=config, format="toml", path=("marketplaces", MARKETPLACE), value=marketplace),
            Entry(file=config, format="toml", path=("plugins", key, "enabled"), value=True),
        ],
        native_ref={"key": key, "installed_path": site.visible(f"{cache}/{version}")},
    )


def _folder(site: Site) -> str:
    return site.folder("CODEX_HOME", ".codex")


def _version_folder(version: str) -> str:
    """codex's own choice of name. Under any other, it would replace our copy."""
    version = version.strip() or "1.0.0"
    if re.fullmatch(r"[A-Za-z0-9._+-]+", version) and version not in (".", ".."):
        return version
    return f"agent-plugins-{sha256(version.encode())[:24]}"


def unmanaged(look: Look, ours: set[str]) -> Iterator[str]:
    config = look.registry(f"{_folder(look.site)}/config.toml", "toml")
    yield from keys(config.get("plugins")) - {f"{name}@{MARKETPLACE}" for name in ours}


HARNESS = Harness(
    name="codex",
    executable="codex",
    package="@openai/codex",
    minimum="0.147.0",
    variables=("CODEX_HOME",),
    lay_out=lay_out,
    unmanaged=unmanaged,
    name_servers=first_keeps(servers_as_written),
)
