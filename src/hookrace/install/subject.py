"""The install under test."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.core.scenario_spec.install_orderings import AS_WRITTEN
from hookrace.core.scenario_spec.parameters import NEEDS, Need
from hookrace.install.arguments import Arguments
from hookrace.install.files import Files
from hookrace.install.installable import Installable
from hookrace.install.plan import Overrides
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.releases import Input, PathLike, Release, as_string, as_strings, helm_sets, tool_named
from hookrace.machine import pins


@dataclass(frozen=True)
class Subject:
    """The install under test. `Subject()` is the toy webhook, and `Subject.read(...)` is your own."""

    files: Files | None = None
    overrides: Overrides = field(default_factory=Overrides)
    platforms: frozenset[str] = frozenset()  # where it must work too: aks, gke
    nodes: int = 0  # the workers that `check` gives it. With none, all runs on the control plane's node
    focus: str = ""  # the release that is stopped, upgraded and uninstalled. Empty for all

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
        if paths and releases:
            raise InputError("give either paths or releases. Make the paths a release of their own.")
        if not paths and not releases:
            raise InputError("an install needs at least one path: a file, a folder, a kustomization or a chart.")
        helm = HelmOptions(
            as_strings(values), helm_sets(helm_set), release, as_string(helm_bin), pins.kubernetes_minor(kubernetes)
        )
        common = Input(
            paths=as_strings(paths),
            namespace=namespace,
            then=as_strings(then),
            earlier=as_strings(from_),
            registered=as_string(registered),
            images=as_strings(images),
            tool=None if tool is None else tool_named(tool),
            helm=helm,
            chart_version=chart_version,
        )
        return cls(
            Files(Arguments(common, releases, as_string(config), as_string(workload), as_strings(probes), bool(pull)))
        )

    def __repr__(self) -> str:
        return f"Subject({self.name or 'the toy'})"

    @property
    def name(self) -> str:
        """Its paths. Empty for the toy."""
        return " ".join(self.files.paths) if self.files else ""

    @property
    def earlier(self) -> Self:
        """The release to upgrade from: the one of `from_`, or else this one."""
        if self.files is None:
            return self
        return replace(
            self,
            files=self.files.before(self.focus),
            overrides=replace(self.overrides, serve_only_their_own=self.files.rebuilt_servers(self.focus)),
        )

    @property
    def releases(self) -> list[str]:
        """Their names, in the order in which they go in. An install that is given by its paths has none."""
        return [each.name for each in self.files.releases if each.name] if self.files else []

    def at(self, release: str) -> Self:
        """All of it goes in, but only this release is stopped, upgraded and uninstalled, while the others run."""
        if release and release not in self.releases:
            raise InputError(f"there is no release {release!r}. Accepted: {', '.join(self.releases) or 'none'}.")
        return replace(self, focus=release)

    @property
    def documents(self) -> list[Object]:
        """Copies of its objects as written, in file order. The toy has none until a lab makes them."""
        return [deepcopy(each.obj) for each in self.files.shipped.documents] if self.files else []

    @property
    def substitutions(self) -> list[str]:
        """Each stand-in, and each thing that is supplied, so that it can run on a sealed cluster."""
        return list(self.installable.plan.substitutions) if self.files else []

    @property
    def source(self) -> Files:
        """What was read. The toy has nothing."""
        if self.files is None:
            raise InputError("this needs an install of your own, and the toy is none. Use Subject.read(PATH).")
        return self.files

    @property
    def installable(self) -> Installable:
        """Its releases, its probes and the plan of its stand-ins."""
        return self.source.installable(self.overrides)

    def as_an_upgrade(self, kubeconfig: Path | None) -> Self:
        """With its charts rendered as `helm upgrade` would on that cluster."""
        overrides = replace(self.overrides, serve_only_their_own=self.source.rebuilt_servers(self.focus))
        return replace(self, files=self.source.as_an_upgrade(kubeconfig, self.focus), overrides=overrides)

    def with_overrides(
        self,
        *,
        failure_policy: str | None = None,
        startup_delay: float | None = None,
        readiness: str | None = None,
        prompt: bool | None = None,
    ) -> Self:
        """The same install with every webhook's policy replaced, or its servers this slow. `readiness` is the toy's.

        With `prompt`, stand-ins start at once and are probed each second, for a scenario that only needs them up.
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
        """Why this install does not have something that a parameter or a scenario needs, or None if it has."""
        if need not in NEEDS:
            raise InputError(f"there is no need called {need!r}. Accepted: {', '.join(NEEDS)}.")
        if need == "nodes":
            return None if self.nodes > 1 else "it needs --nodes 2 or more"
        if self.files is None:
            return "the toy has none" if need in ("earlier-release", "last-hooks") else None
        servers = self.files.without_overrides.servers
        sources = {source for each in servers if not each.added for source in each.sources}
        if need == "toy":
            return "it sets how the toy behaves"
        if need == "readiness-probe":
            return None if all(each.has_readiness_probe for each in servers) else "the server has no readiness probe"
        if need == "webhook":
            return None if self.files.manifest.every_webhook else "the input has no webhook"
        if need == "admission-webhook" or (need == "shipped-webhook" and not self.files.manifest.webhooks):
            return None if self.files.manifest.webhooks else "the input has no admission webhook"
        if need == "last-hooks":
            has_one = any(each.is_a_last_hook for each in self.files.manifest.documents)
            return None if has_one else "it has no post-upgrade hook"
        if need == "shipped-webhook":
            return None if self.files.shipped.webhooks else "its server registers its webhooks"
        if need == "chart":
            return None if any(each.origin.by_helm for each in self.files.manifest.documents) else "it is no chart"
        if need == "installer":
            return "a snapshot does not say how it was installed" if self.files.manifest.is_a_snapshot else None
        if need == "earlier-release":
            return "no earlier release is given" if self.files.before(self.focus) is self.files else None
        if need == "evictable-server":
            evictable = any(each.kind != "DaemonSet" and not each.added for each in servers)
            return None if evictable else "a drain evicts none of the input's servers"
        if need == "renewal" and self.files.without_overrides.plan.brings_issuer:
            return "the install's own cert-manager decides when to renew"
        if need == "renewal":
            return None if "cert-manager" in sources else "no Certificate of the input renews the server's certificate"
        if need == "self-signed":
            return None if any(each.self_signed for each in servers) else "a renewal keeps the CA"
        if sources == {"own"}:
            return "the install makes its own certificate"
        if need == "issuer" and sources and sources <= {"own", "static"}:
            return "the certificate is in the files, so nothing issues it"
        return None
