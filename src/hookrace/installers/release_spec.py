"""How one release is read and installed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hookrace.installers.gitops.sync_policy import SyncPolicy
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.overlays import Build


@dataclass(frozen=True)
class ReleaseSpec:
    """One release with all its settings resolved, whether flags, a `[[release]]` table or a custom resource gave it."""

    paths: tuple[str, ...] = ()
    namespace: str = "default"
    then: tuple[str, ...] = ()  # the parts that are installed after `paths`, one at a time
    earlier: tuple[str, ...] = ()  # the version to upgrade from
    registered: str | None = None  # a dump of the webhook configurations that its servers create
    images: tuple[str, ...] = ()
    tool: str | None = None  # the value of --tool
    helm: HelmOptions = field(default_factory=HelmOptions)
    name: str = ""  # empty for an install that is given by its paths alone
    build: Build = field(default_factory=Build)
    sync: SyncPolicy | None = None  # set if a custom resource declares the release to a GitOps controller
    waits: bool = True  # True if it is installed only once the webhooks of the releases before it answer
    chart_version: str | None = None
    pulled: Mapping[str, Path] = field(default_factory=dict)  # the archive of each chart that is given by its URL
