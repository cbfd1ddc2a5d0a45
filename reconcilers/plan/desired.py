"""From staged bundles to exactly what one harness in one home should hold, under which names."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Self

from reconcilers.fs.paths import HomePaths
from reconcilers.plan.projects import fitted_to_project, project_terms, why_no_route
from reconcilers.plan.skill_sharing import company, joint_rules
from reconcilers.render.builder import Builder, Rivals, Staged
from reconcilers.render.manifests import json_object, meaning_hash
from reconcilers.render.naming import Allotment, first_keeps, folded
from reconcilers.render.native_parts import hand_over
from reconcilers.render.placeholders import fill_skills
from reconcilers.render.spec import Folder, Harness, Layout
from reconcilers.render.versions import older
from reconcilers.skills.names import accepted, distinct_names, own_name
from store.model.bundle import PART_NOUNS, Bundle
from store.model.decision import Wanted
from store.model.installation import Installation, Placed, Rename
from store.model.observation import UsersNames
from store.model.state import AgentState
from store.tree import Tree, digest, sha256

# Raise this when a description writes something new, so that existing installs are brought in line.
LAYOUT_VERSION = 2


class Rendered(NamedTuple):
    layout: Layout
    installation: Installation  # as it will be recorded
    generated: dict[str, bytes]
    warnings: Sequence[str]


class Desired:
    """The names and hashes come from the log alone. Only `builder` and `render` read staged files."""

    def __init__(
        self,
        harness: Harness,
        paths: HomePaths,
        bundles: Sequence[Bundle],
        cli_version: str | None = None,
        taken: UsersNames | None = None,
    ) -> None:
        self.bundles = {bundle.name: bundle for bundle in bundles}
        self.route = harness.route(cli_version)
        self._harness = harness
        self._paths = paths
        self._cli_version = cli_version
        self._company = company(harness, paths)
        self._rules = joint_rules(harness.skill_rules, [each.skill_rules for each in self._company])
        self._skill_wishes = {b.name: distinct_names(b.skills, self._rules) for b in bundles}
        self._taken = taken or UsersNames()
        self._servers = self._server_names(self._taken.servers)
        self._skills = self._skill_names(self._taken.skills)

    @classmethod
    def of(
        cls, state: AgentState, harness: Harness, taken: UsersNames | None, cli_version: str | None = None
    ) -> Self:
        """For the agent's revision. The CLI's version is by default the last that was seen."""
        bundles = list(state.bundles_in(harness.name).values())
        return cls(
            harness,
            HomePaths.of(state),
            bundles,
            cli_version or state.harness(harness.name).cli_version,
            taken,
        )

    @cached_property
    def wanted(self) -> dict[str, Wanted]:
        return {
            name: Wanted(
                name=name,
                digest=bundle.digest,
                layout_hash=self._layout_hash(bundle),
                source=bundle.origin.source,
                renames=tuple(self._renames(bundle)),
                name_taken=bundle.skills_dir_conflict and self._harness.ownership.among_skills,
            )
            for name, bundle in self.bundles.items()
        }

    def clashing(self, kind: Literal["skill", "server"], names: Collection[str]) -> set[str]:
        """Those of `names` that a part has been given."""
        allotted = (self._skills if kind == "skill" else self._servers).names
        given = {folded(name) for parts in allotted.values() for name in parts.values()} if names else set()
        return {name for name in names if folded(name) in given}

    def builder(self, bundle: Bundle, staged: Staged) -> Builder:
        """A bundle that is not one of the wanted ones has no names."""
        wanted = self.bundles.get(bundle.name) is bundle
        builder = Builder(
            bundle,
            staged,
            harness=self._harness.name,
            paths=self._paths,
            server_names=self._servers.names[bundle.name] if wanted else {},
            skill_names=self._skills.names[bundle.name] if wanted else {},
            renamed=self._renames(bundle) if wanted else (),
            root=self._harness.root,
            data=self._harness.data,
            route=self.route,
            cli_version=self._cli_version,
            rivals=self._rivals(bundle),
        )
        if wanted and (reason := why_no_route(self._harness, self._paths, self._cli_version)):
            builder.skip_all(reason)
        elif wanted:
            # These import the YAML parser, which is slow.
            from reconcilers.render.hook_routes import drop_manifest_hooks, drop_skill_hooks
            from reconcilers.render.skill_fitting import fit_skills

            drop_manifest_hooks(builder)
            drop_skill_hooks(builder)
            fill_skills(builder)
            hand_over(builder, self._harness.takes(self.route), is_editor=bool(self._harness.is_present))
            fit_skills(builder, self._rules)
        return builder

    def lay_out(self, builder: Builder, claimed: dict[str, Any] | None = None) -> Layout:
        """With `claimed`, that of an install which the state file lists with this `native_ref`."""
        harness = self._harness
        if why_no_route(harness, self._paths, self._cli_version):
            return Layout(folders=[], native_ref={})
        if claimed is not None and harness.claimed:
            return fitted_to_project(harness.claimed(builder, claimed), harness, builder)
        return fitted_to_project(harness.lay_out(builder), harness, builder)

    def render(
        self, name: str, staged: Staged, add_tree: Callable[[Tree], str], marker: bytes = b""
    ) -> Rendered:
        """`marker` is the one that is installed. It stays if it means the same as ours."""
        builder, wanted = self.builder(self.bundles[name], staged), self.wanted[name]
        described = self.lay_out(builder)
        layout = self._keeping_marker(described, builder, marker)
        builder.mention_long_tool_names(self._harness.tool_names)
        if builder.is_empty and not self._paths.settings.co_managed:  # the other installer would put it back
            layout = Layout(folders=[], native_ref={})
        installation = self.record(builder, layout, [add_tree(folder.tree) for folder in layout.folders])
        decided = {"layout_hash": wanted.layout_hash, "renames": wanted.renames, "empty": builder.is_empty}
        if layout.folders and layout.folders[0].tree != described.folders[0].tree:
            decided["described_tree"] = digest(described.folders[0].tree)
        return Rendered(layout, installation.replace(**decided), builder.generated, builder.warnings)

    def record(self, builder: Builder, layout: Layout, trees: Sequence[str | None]) -> Installation:
        """A layout as the log holds it, given the address of each folder's tree."""

        def placed(folder: Folder, tree: str | None) -> Placed:
            marker = self._harness.ownership.marker
            meaning = meaning_hash(builder.read(marker)) if marker and marker in folder.tree else ""
            shared = {
                field: getattr(folder, field) for field in ("path", "role", "inner", "also", "staging_dir")
            }
            return Placed(tree=tree, marker=meaning, **shared)

        return Installation(
            digest=builder.bundle.digest,
            version=builder.bundle.version,
            source=builder.bundle.origin.source,
            layout_hash="",
            folders=tuple(map(placed, layout.folders, trees)),
            entries=tuple(entry.sealed() for entry in layout.entries),
            data=layout.data,
            borrowed=layout.borrowed,
            native_ref=layout.native_ref | ({"renamed": renames} if (renames := builder.renames) else {}),
            skills=builder.skill_names,
            servers={name: given for name, given in builder.server_names.items() if name in builder.servers},
            skipped=tuple(builder.skipped),
            parts={
                kind: names
                for kind in PART_NOUNS
                if (names := tuple(part.name for part in builder.handed.values() if part.kind == kind))
            },
            lacks=tuple(builder.lacks),
            notes=tuple(builder.notes),
            needs={name: builder.needs[name] for name in builder.servers if builder.needs[name]},
        )

    def _keeping_marker(self, layout: Layout, builder: Builder, installed: bytes) -> Layout:
        policy, theirs = self._harness.ownership, json_object(installed)
        if not (theirs and policy.marker and layout.folders and policy.marker in layout.folders[0].tree):
            return layout
        if policy.marker_meaning(theirs) != policy.marker_meaning(json.loads(builder.read(policy.marker))):
            return layout
        builder.tree = dict(builder.tree)  # `layout` shares it, and must stay as it is
        builder.put(policy.marker, installed)
        first, *others = layout.folders
        tree = first.tree | {policy.marker: builder.tree[policy.marker]}
        return layout._replace(folders=[first._replace(tree=tree), *others])

    def _server_names(self, taken: Collection[str]) -> Allotment:
        namespace = self._harness.servers
        spell = namespace.spell if namespace else str
        wishes = {b.name: {name: spell(name) for name in b.servers} for b in self.bundles.values()}
        if not namespace:
            return Allotment(wishes, {})
        return first_keeps(wishes, taken, spell, among_plugins=namespace.among_plugins)

    def _skill_names(self, taken: Collection[str]) -> Allotment:
        if not self._harness.skills:
            return Allotment(self._skill_wishes, {})
        flat = any(each.skills and each.skills.among_plugins for each in self._company)
        return first_keeps(
            self._skill_wishes, taken, partial(accepted, rules=self._rules), among_plugins=flat
        )

    def _renames(self, bundle: Bundle) -> Iterator[Rename]:
        def rename(
            kind: Literal["skill", "server"], part: str, own: str, given: Allotment
        ) -> Iterator[Rename]:
            to, holder = given.names[bundle.name][part], given.holders.get((bundle.name, part))
            if holder is not None:
                yield Rename(
                    kind=kind, name=part, to=to, cause="plugin" if holder else "yours", holder=holder
                )
            elif to != own:
                yield Rename(kind=kind, name=part, to=to, cause="spelling")

        for skill in bundle.skills:
            yield from rename("skill", skill.name, own_name(skill), self._skills)
        for server in bundle.servers:
            yield from rename("server", server, server, self._servers)

    def _rivals(self, bundle: Bundle) -> Rivals:
        tables = self._taken.rival_skills, self._taken.rival_servers, self._taken.rival_plugins
        return Rivals(*(table.get(bundle.name, ()) for table in tables))

    def _added_terms(self, bundle: Bundle) -> list[object]:
        """What only an added plugin can have. Empty if it has none of that."""
        takes = self._harness.takes(self.route).values() if bundle.parts else ()
        terms = [
            [(part.format, part.path) for part in bundle.parts],
            [older(self._cli_version, each.since) for each in takes],
            *(bundle.hooks_fingerprint, bundle.agreed_hooks, bundle.format, bundle.placeholder_files),
            *(bundle.requested_env, bundle.headers),
        ]
        return [terms] if any(terms) else []

    def _layout_hash(self, bundle: Bundle) -> str:
        settings, borrows = self._paths.settings, self._harness.borrows
        place = (
            self._paths.mount,
            settings.skills_dir,
            [settings.moved.get(v) for v in self._harness.variables],
            settings.profiles.get(self._harness.name),
            self._paths.sharing_skills(self._harness.name, bundle.name),
            [each.name for each in self._company],
            *(other for other in self._harness.reads if other in settings.harnesses),
            *settings.settings_files.get(self._harness.name, ()),
            *([borrows(self._paths, bundle.name)] if borrows else ()),
            *project_terms(self._harness, self._paths, self._cli_version, self._rivals(bundle)),
        )
        plugin = (bundle.digest, bundle.clean, bundle.skills_dir_conflict, bundle.pass_env)
        names = (self._servers.names[bundle.name], self._skills.names[bundle.name])
        terms = [LAYOUT_VERSION, self.route, place, plugin, names, *self._added_terms(bundle)]
        return sha256(json.dumps(terms).encode())[:16]
