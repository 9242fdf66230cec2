"""`Subject`: the public name of the install under test."""

from collections.abc import Sequence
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
    """The install under test. `Subject()` is the toy webhook, and `Subject.read(...)` is your own.

    A subject never changes. Its methods return new subjects.
    """

    loaded: Install | None = None  # the install before any overrides. None for the toy
    overrides: Overrides = field(default_factory=Overrides)
    platforms: frozenset[str] = frozenset()  # where it must work too: aks, gke
    nodes: int = 0  # the workers that `check` gives it. With none, everything runs on the control plane's node
    focus: str = ALL_RELEASES  # the release that is stopped, upgraded and uninstalled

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
    ) -> Self:
        """Read files, folders, a kustomization or a chart, as `hookrace check` does. They are never written to.

        For a platform, give `releases` in place of paths. `config` is a settings file that has them too, for replays.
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
            )
        )

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Read the install that a `Config` names. It is for hookrace's own front ends."""
        return cls(load_install(config))

    def __repr__(self) -> str:
        return f"Subject({self.name or 'the toy'})"

    @property
    def is_toy(self) -> bool:
        """True for the toy webhook, which a lab makes from fixtures and which has no `install`."""
        return self.loaded is None

    @cached_property
    def install(self) -> Install:
        """What was read, with this subject's overrides applied. It is for hookrace's own layers."""
        if self.loaded is None:
            raise InputError("this needs an install of your own, and the toy is none. Use Subject.read(PATH).")
        return derived.with_overrides(self.loaded, self.overrides)

    @property
    def name(self) -> str:
        """The paths that were read. Empty for the toy."""
        return " ".join(self.loaded.paths) if self.loaded else ""

    @property
    def releases(self) -> list[str]:
        """The names of the releases, in install order. An install that is given by its paths has none."""
        return [release.name for release in self.loaded.releases if release.name] if self.loaded else []

    @property
    def documents(self) -> list[Object]:
        """Copies of the objects as written, in file order. The toy has none until a lab makes them."""
        return [deepcopy(document.obj) for document in self.loaded.shipped.documents] if self.loaded else []

    @property
    def substitutions(self) -> list[str]:
        """A sentence for each stand-in, and for each thing that hookrace supplies so that the install can run."""
        return [] if self.is_toy else list(self.install.plan.substitutions)

    @property
    def earlier(self) -> Self:
        """The release to upgrade from: the one that `from_` names, or else this one."""
        if self.loaded is None:
            return self
        return self._as_a_side_of_the_upgrade(self.loaded, self.loaded.before(self.focus))

    def at(self, release: str) -> Self:
        """Return a subject in which only this release is stopped, upgraded and uninstalled, while the others run."""
        if release and release not in self.releases:
            raise InputError(f"there is no release {release!r}. Accepted: {', '.join(self.releases) or 'none'}.")
        return replace(self, focus=release)

    def with_overrides(
        self,
        *,
        failure_policy: str | None = None,
        startup_delay: float | None = None,
        readiness: str | None = None,
        prompt: bool | None = None,
    ) -> Self:
        """Return the subject with every webhook's failure policy replaced, or with its servers this slow to start.

        `readiness` is for the toy. With `prompt`, stand-ins start at once and are probed each second, for a scenario
        that only needs them up.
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
        """Return why the install does not have what a parameter or a scenario needs, or None if it has."""
        if need not in NEEDS:
            raise InputError(f"there is no need called {need!r}. Accepted: {', '.join(NEEDS)}.")
        if need == "nodes":
            return None if self.nodes > 1 else "it needs --nodes 2 or more"
        if self.loaded is None:
            return "the toy has none" if need in ("earlier-release", "last-hooks") else None
        return missing_requirement(self.loaded, need, self.focus)

    def with_install(self, install: Install) -> Self:
        """Return the subject with a derived install in place of its own. It is for hookrace's own layers."""
        return replace(self, loaded=install.without_overrides)

    def rendered_for_upgrade(self, kubeconfig: Path | None) -> Self:
        """Return the subject with its charts rendered as `helm upgrade` would on that cluster. It is for the lab."""
        current = self.install.without_overrides
        return self._as_a_side_of_the_upgrade(current, derived.rendered_for_upgrade(current, kubeconfig, self.focus))

    def _as_a_side_of_the_upgrade(self, current: Install, side: Install) -> Self:
        """If an upgrade changes a server, the stand-in of each version serves only that version's paths."""
        overrides = replace(self.overrides, serve_only_their_own=changed_servers(current, self.focus))
        return replace(self, loaded=side, overrides=overrides)
