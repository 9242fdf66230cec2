"""A release together with its objects."""

from typing import NamedTuple

from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import Manifest


class RenderedRelease(NamedTuple):
    """One release, and the objects that its files, kustomization or chart yield."""

    spec: ReleaseSpec
    manifest: Manifest
