"""Renders releases with the CRDs that the other releases define."""

import io
from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.install.release_specs import error_with_release_name
from hookrace.installers.reading.reader import read_release
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.kinds import kind_of_crd
from hookrace.manifests.manifest import Manifest


def render_release(spec: ReleaseSpec, stdin: bytes, others: Sequence[RenderedRelease]) -> Manifest:
    """Read one release. The CRDs in the `others` releases determine which of its custom objects are namespaced."""
    crds = [crd for release in others for crd in release.manifest.crds.values()]
    return read_release(spec, io.BytesIO(stdin), crds)


class SharedCrds:
    """The CRDs of all releases, which a declared release did not know when it was first rendered.

    They say which kinds have no namespace. A tool that runs `helm template` also tells the chart that they exist.
    """

    def __init__(self, releases: Sequence[RenderedRelease], stdin: bytes) -> None:
        self._releases = releases
        self._stdin = stdin
        self._kinds = {key: kind_of_crd(crd) for release in releases for key, crd in release.manifest.crds.items()}

    def applied_to(self, release: RenderedRelease) -> RenderedRelease:
        """Render the release again if the CRDs of the other releases change its objects."""
        spec, manifest = release
        is_templated = manifest.charts and not any(
            document.origin.deploy_tool.installs_chart for document in manifest.documents
        )
        if is_templated and not spec.helm.api_versions and (api_versions := self._api_versions_beside(manifest)):
            spec = replace(spec, helm=replace(spec.helm, api_versions=api_versions))
        if spec is release.spec and not self._has_object_with_wrong_scope(manifest):
            return release
        others = [other for other in self._releases if other is not release]
        try:
            return RenderedRelease(spec, replace(render_release(spec, self._stdin, others), notes=manifest.notes))
        except InputError as error:
            raise error_with_release_name(spec.name, error) from None

    def _has_object_with_wrong_scope(self, manifest: Manifest) -> bool:
        refs = [document.ref for document in manifest.documents]
        kinds = [self._kinds.get((ref.group, ref.kind)) for ref in refs]
        return any(kind and kind.namespaced != bool(ref.namespace) for ref, kind in zip(refs, kinds, strict=True))

    def _api_versions_beside(self, manifest: Manifest) -> tuple[str, ...]:
        kinds = [kind for key, kind in self._kinds.items() if key not in manifest.crds]
        versions = [(kind.api_version(version), kind.kind) for kind in kinds for version in kind.versions]
        return tuple(sorted({name for version, kind in versions for name in (version, f"{version}/{kind}")}))
