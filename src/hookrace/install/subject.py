"""`Subject`: the public name of the install under test."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from hookrace.core.config import Config, PathLike, Release
from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.core.scenario_spec.install_orderings import AS_WRITTEN
from hookrace.core.scenario_spec.parameters import NEEDS, Need
from hookrace.install import derived
from hookrace.install.loading import load_install
from hookrace.install.model import ALL_RELEASES, Install
from hookrace.install.plan import Overrides
from hookrace.install.requirements import missing_requirement
from hookrace.install.upgrades import changed_servers
from hookrace.machine import pins


@dataclass(frozen=True)
class Subject:
    """The install under test. `Subject()` is the built-in sample webhook, and `Subject.read(...)` loads yours.

    A subject is immutable. Its methods return new subjects.
    """

    loaded: Install | None = None  # the install before any overrides; None for the built-in sample webhook
    overrides: Overrides = field(default_factory=Overrides)
    platforms: frozenset[str] = frozenset()  # the values of --platform: where the install must also work
    # The number of worker nodes for `hookrace check`. With 0, everything runs on the control plane node.
    nodes: int = 0
    targeted_release: str = ALL_RELEASES  # the name of the release to stop, upgrade and uninstall

    @classmethod
    def read(
        cls,
        *paths: PathLike,
        namespace: str = "default",
        images: Sequence[PathLike] = (),
        workload: PathLike | None = None,
        probes: Sequence[PathLike] = (),
        then: Sequence[PathLike] = (),
        from_: Sequence[PathLike] = (),
        registered: PathLike | None = None,
        values: Sequence[PathLike] = (),
        helm_set: Sequence[str] = (),
        release: str | None = None,
        helm_bin: PathLike | None = None,
        pull: bool = False,
        tool: str | None = None,
        kubernetes: str = pins.DEFAULT_KUBERNETES,
        releases: Sequence[Release] = (),
        config: PathLike | None = None,
        chart_version: str | None = None,
        skip_release: Sequence[str] = (),
        offline: bool = False,
        sources: Mapping[str, PathLike] | None = None,
    ) -> Self:
        """Read files, folders, a kustomization or a chart, as `hookrace check` does. The files are never modified.

        To test several releases together, pass `releases` instead of paths. `config` is the path of a settings file
        that defines the same releases. The printed command for repeating a run refers to that file. `sources`
        maps the URLs of remote charts and repositories to local paths, as the `[sources]` table does.
        """
        return cls.from_config(
            Config.from_arguments(
                manifests=paths,
                namespace=namespace,
                images=images,
                workload=workload,
                probes=probes,
                then=then,
                from_=from_,
                registered=registered,
                values=values,
                helm_set=helm_set,
                release=release,
                helm_bin=helm_bin,
                pull=bool(pull),
                tool=tool,
                kubernetes_version=kubernetes,
                releases=releases,
                config=config,
                chart_version=chart_version,
                skip_release=skip_release,
                offline=offline,
                sources=sources,
            )
        )

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Read the install that a `Config` describes. Internal: used by the CLI and the pytest plugin."""
        return cls(load_install(config))

    def __repr__(self) -> str:
        return f"Subject({self.name or 'the toy'})"

    @property
    def is_toy(self) -> bool:
        """True for the built-in sample webhook, which is generated from fixtures and has no `install`."""
        return self.loaded is None

    @cached_property
    def install(self) -> Install:
        """The loaded install, with this subject's overrides applied. Internal to hookrace."""
        if self.loaded is None:
            raise InputError(
                "this needs an install of your own, not the built-in sample webhook. Use Subject.read(PATH)."
            )
        return derived.with_overrides(self.loaded, self.overrides)

    @property
    def name(self) -> str:
        """The paths that were read. Empty for the built-in sample webhook."""
        return " ".join(self.loaded.paths) if self.loaded else ""

    @property
    def releases(self) -> list[str]:
        """The names of the releases, in install order. Empty if the install was read from paths, without `releases`."""
        return [release.name for release in self.loaded.releases if release.name] if self.loaded else []

    @property
    def documents(self) -> list[Object]:
        """Copies of the objects as written, in file order. Empty for the built-in sample webhook."""
        return [deepcopy(document.obj) for document in self.loaded.input_manifest.documents] if self.loaded else []

    @property
    def substitutions(self) -> list[str]:
        """One sentence for each program that hookrace replaces with a stand-in, and each object that it supplies."""
        return [] if self.is_toy else list(self.install.plan.substitutions)

    @property
    def earlier(self) -> Self:
        """The earlier version to upgrade from: the version that `from_` names, or else the current version."""
        if self.loaded is None:
            return self
        return self._for_upgrade_version(self.loaded, self.loaded.before_upgrade(self.targeted_release))

    def at(self, release: str) -> Self:
        """Return a subject in which only this release is stopped, upgraded and uninstalled.

        Other releases keep running.
        """
        if release and release not in self.releases:
            raise InputError(f"there is no release {release!r}. Accepted: {', '.join(self.releases) or 'none'}.")
        return replace(self, targeted_release=release)

    def with_overrides(
        self,
        *,
        failure_policy: str | None = None,
        startup_delay: float | None = None,
        readiness: str | None = None,
        prompt: bool | None = None,
    ) -> Self:
        """Return a subject with the given settings overridden.

        `failure_policy` replaces the failurePolicy of every webhook. `startup_delay` is the number of seconds that the
        servers wait before they listen. `readiness` applies only to the built-in sample webhook. With `prompt`,
        stand-ins start without a delay and the kubelet probes them every second, which suits a scenario that does not
        test startup.
        """
        if failure_policy not in (None, AS_WRITTEN, "Fail", "Ignore"):
            raise InputError(f"failure_policy cannot be {failure_policy!r}. Accepted: Fail, Ignore, {AS_WRITTEN}.")
        overrides = self.overrides
        if failure_policy is not None:
            overrides = replace(overrides, failure_policy=None if failure_policy == AS_WRITTEN else failure_policy)
        if startup_delay is not None:
            overrides = replace(overrides, startup_delay=startup_delay)
        if readiness is not None:
            overrides = replace(overrides, readiness=readiness)
        if prompt is not None:
            overrides = replace(overrides, prompt=prompt)
        return replace(self, overrides=overrides)

    def lacks(self, need: Need) -> str | None:
        """Return why the install does not meet a need of a parameter or scenario, or None if it does."""
        if need not in NEEDS:
            raise InputError(f"there is no need called {need!r}. Accepted: {', '.join(NEEDS)}.")
        if need == "nodes":
            return None if self.nodes > 1 else "it needs --nodes 2 or more"
        if self.loaded is None:
            return (
                "the built-in sample webhook has no earlier version and no hooks"
                if need in ("earlier-release", "last-hooks")
                else None
            )
        return missing_requirement(self.loaded, need, self.targeted_release)

    def with_install(self, install: Install) -> Self:
        """Return the subject with its install replaced by a modified copy. Internal to hookrace."""
        return replace(self, loaded=install.without_overrides)

    def rendered_for_upgrade(self, kubeconfig: Path | None) -> Self:
        """Return the subject with its charts rendered as `helm upgrade` would on that cluster. Internal to hookrace."""
        current = self.install.without_overrides
        return self._for_upgrade_version(
            current, derived.rendered_for_upgrade(current, kubeconfig, self.targeted_release)
        )

    def _for_upgrade_version(self, current: Install, version: Install) -> Self:
        """Return a subject for `version`, which is the install either before or after the upgrade to `current`.

        If the upgrade changes a server, the stand-in for each version serves only the URL paths of that version.
        """
        overrides = replace(
            self.overrides, servers_limited_to_own_paths=changed_servers(current, self.targeted_release)
        )
        return replace(self, loaded=version, overrides=overrides)
