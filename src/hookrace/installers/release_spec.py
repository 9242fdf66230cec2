"""The settings with which one release (a chart, kustomization or set of files) is read and installed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hookrace.core.kube import ObjectRef
from hookrace.installers.gitops.sync_policy import SyncPolicy
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.build_options import BuildOptions
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class Prerequisite:
    """A release that a GitOps controller installs before another one."""

    release: str
    # The objects that must be healthy first. None means all the release's objects, and () that being applied is enough.
    healthy_objects: tuple[ObjectRef, ...] | None = None
    is_dependency: bool = False  # True if the later release says that it needs this one, and is not merely later


@dataclass(frozen=True)
class ReleaseSpec:
    """The resolved settings of one release, from flags, a `[[release]]` table or a GitOps custom resource."""

    paths: tuple[str, ...] = ()
    namespace: str = "default"
    later_parts: tuple[str, ...] = ()  # the parts that are installed after `paths`, one at a time
    earlier_paths: tuple[str, ...] = ()  # the paths of the earlier version to upgrade from (--from)
    # The path of a dump of the webhook configurations that the servers create (--registered).
    registered_dump_path: str | None = None
    images: tuple[str, ...] = ()
    tool: str | None = None  # the value of --tool
    helm: HelmOptions = field(default_factory=HelmOptions)
    name: str = ""  # empty for an install that is given by its paths alone
    build: BuildOptions = field(default_factory=BuildOptions)
    sync_policy: SyncPolicy | None = None  # set if a custom resource declares the release to a GitOps controller
    # True if the release is installed only after the webhooks of the preceding releases answer.
    waits_for_earlier_releases: bool = True
    # What a declared release waits for, in place of all the preceding releases. None for any other release.
    prerequisites: tuple[Prerequisite, ...] | None = None
    added_documents: tuple[Document, ...] = ()  # what the deploy tool creates besides the objects in the paths
    chart_version: str | None = None
    # The archive of each chart that is given by its URL.
    pulled_charts: Mapping[str, Path] = field(default_factory=dict)
