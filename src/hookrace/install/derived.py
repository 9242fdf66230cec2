"""Functions that return a modified copy of an `Install`, and leave the original unchanged.

Every function except `with_overrides` discards the install's overrides, so call `with_overrides` last.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import Object
from hookrace.install.assembly import assemble_install
from hookrace.install.inputs import InstallInputs
from hookrace.install.loading import with_resolved_images
from hookrace.install.model import ALL_RELEASES, Install
from hookrace.install.plan import Overrides, plan_for
from hookrace.install.shared_crds import render_release
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.strategic_merge import patch_for_webhook, patched_manifest


def with_overrides(install: Install, overrides: Overrides) -> Install:
    """Return the install with a scenario's overrides applied to its failurePolicy fields and to its stand-ins."""
    install = install.without_overrides
    if overrides == Overrides():
        return install
    manifest = install.manifest
    if overrides.failure_policy:
        change = {"failurePolicy": overrides.failure_policy}
        # Skip the webhook configurations that a real server writes at run time: hookrace cannot change them.
        webhooks = [webhook for webhook in manifest.webhooks if not webhook.configuration.origin.was_seen_on_cluster]
        manifest = patched_manifest(manifest, [patch_for_webhook(webhook, change) for webhook in webhooks])
    plan = plan_for(manifest, install.inputs.images.node_names, overrides)
    return replace(install, documents=manifest.documents, plan=plan, copied_from=install)


def with_patches(install: Install, patches: Sequence[Object]) -> Install:
    """Return the install with strategic merge patches applied to its objects. Its earlier versions are not patched."""
    if not patches:
        return install.without_overrides
    return _reassembled(install, replace(install.inputs, patches=patches))


def with_registered_webhooks(install: Install, registered: Sequence[Object]) -> Install:
    """Return the install with the webhook configurations and Services that its real servers created at run time."""
    return assemble_install(replace(install.inputs, registered_objects=registered), install.earlier_installs)


def with_earlier_installs(install: Install, derive: Callable[[Install], Install]) -> Install:
    """Return the install with `derive` applied, once, to each of its earlier versions."""
    derived = {earlier: derive(earlier) for earlier in dict.fromkeys(install.earlier_installs.values())}
    if all(old is new for old, new in derived.items()):
        return install.without_overrides
    return replace(
        install.without_overrides,
        earlier_installs={name: derived[old] for name, old in install.earlier_installs.items()},
    )


def read_from_copy(install: Install, relocate: Callable[[ReleaseSpec], ReleaseSpec]) -> Install:
    """Read the releases again from a copy of their files.

    `relocate` returns the spec that points to a release's copy. The earlier versions (--from) are not read again.
    """
    inputs = install.inputs
    from_copy: dict[str, RenderedRelease] = {}
    for release in inputs.releases:
        spec = relocate(release.spec)
        from_copy[release.spec.name] = RenderedRelease(spec, render_release(spec, inputs.stdin, inputs.releases))

    def with_copied_releases(target: Install) -> Install:
        # An earlier install contains the current version of each release that is not upgraded. Replace only these
        # releases.
        releases = [
            from_copy[release.spec.name] if release is current else release
            for release, current in zip(target.inputs.releases, inputs.releases, strict=True)
        ]
        return _reassembled(target, replace(target.inputs, releases=releases))

    return with_earlier_installs(with_copied_releases(install), with_copied_releases)


def rendered_for_upgrade(install: Install, kubeconfig: Path | None, release: str = ALL_RELEASES) -> Install:
    """Render the release's charts again, as its deploy tool would for an upgrade.

    This is the only step that needs a cluster: a chart's `lookup` calls query the cluster of `kubeconfig`, so the
    earlier version must be running on that cluster.
    """
    inputs = install.inputs
    releases = list(inputs.releases)
    has_charts = False
    for position, (spec, manifest) in enumerate(inputs.releases):
        if release not in (ALL_RELEASES, spec.name) or not manifest.charts:
            continue
        has_charts = True
        spec_to_render = spec
        # Only Helm sets .Release.IsUpgrade and runs `lookup` against the cluster. Other tools use `helm template`.
        if any(document.origin.deploy_tool.installs_chart for document in manifest.documents):
            spec_to_render = replace(spec, helm=replace(spec.helm, is_upgrade=True, kubeconfig=kubeconfig))
        releases[position] = RenderedRelease(spec, render_release(spec_to_render, inputs.stdin, inputs.releases))
    if not has_charts:
        return install.without_overrides
    return _reassembled(install, replace(inputs, releases=releases))


def _reassembled(install: Install, inputs: InstallInputs) -> Install:
    """Build the install from changed inputs. Images are resolved again, because the objects may name new images."""
    return assemble_install(with_resolved_images(inputs), install.earlier_installs)
