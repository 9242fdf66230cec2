"""Builds an `Install` from the user's options. Loading may run Helm and pull images."""

from collections.abc import Collection
from dataclasses import replace

from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.install.assembly import assemble_install, build_input_manifest
from hookrace.install.inputs import NO_MANIFEST, InstallInputs
from hookrace.install.joining import join_releases
from hookrace.install.model import ALL_RELEASES, Install
from hookrace.install.no_webhook import require_a_webhook
from hookrace.install.probes import PLAIN_NAMESPACE
from hookrace.install.real_images import find_given_images, images_for, images_for_earlier_version
from hookrace.install.release_reading import ReadReleases, read_releases
from hookrace.install.release_specs import release_specs
from hookrace.installers.gitops.left_out import describe_left_out
from hookrace.installers.reading.reader import read_any_manifests
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.reading.text_input import read_stdin


def load_install(config: Config) -> Install:
    """Read and render the releases, find their images, and plan the test. Raises InputError for invalid input."""
    specs = release_specs(config)
    uses_stdin = any(
        "-" in (*spec.paths, *spec.later_parts, *spec.earlier_paths, spec.registered_dump_path) for spec in specs
    )
    stdin = read_stdin() if uses_stdin else b""
    releases = read_releases(specs, stdin, config.skip_release)
    inputs = InstallInputs(
        config=config,
        paths=[path for spec in specs for path in spec.paths],
        releases=releases.current,
        left_out=releases.left_out,
        tree=releases.tree,
        notes=releases.notes,
        stdin=stdin,
        temporary_folders=releases.temporary_folders,
    )
    if not inputs.is_dry_run_of_gitops_tree:
        _require_something_to_test(inputs, is_upgraded=bool(releases.earlier.by_release))
    inputs = replace(
        inputs,
        probe_files=read_any_manifests(config.probe, config.namespace),
        test_app_files=_read_workload(config.workload),
        images=find_given_images(
            config,
            [release.spec for release in releases.current],
            includes_earlier_version=any(spec.earlier_paths for spec in specs),
        ),
    )
    install = assemble_install(with_resolved_images(inputs), earlier={})
    earlier = _earlier_installs(install.inputs, releases)
    notes = list(dict.fromkeys(note for old in earlier.values() for note in old.inputs.images.notes_on_upgrade))
    inputs = replace(install.inputs, notes=[*inputs.notes, *notes])
    return replace(install, inputs=inputs, notes=[*install.notes, *notes], earlier_installs=earlier)


def with_resolved_images(inputs: InstallInputs) -> InstallInputs:
    """Return the inputs with each container matched to its real image, if any. With --pull, this pulls images."""
    if not inputs.images.given_images and not inputs.images.may_pull:
        return inputs
    input_manifest = build_input_manifest(inputs)
    manifest_to_run = Manifest([*input_manifest.documents, *inputs.test_app_files.documents], input_manifest.webhooks)
    if inputs.is_earlier_version:
        return replace(inputs, images=images_for_earlier_version(manifest_to_run, inputs.images))
    return replace(
        inputs, images=images_for(manifest_to_run, [release.spec for release in inputs.releases], inputs.images)
    )


def _read_workload(path: str | None) -> Manifest:
    if path is None:
        return NO_MANIFEST
    workload = read_any_manifests([path], PLAIN_NAMESPACE)
    if not workload.documents:
        raise InputError(f"--workload {path} contains no Kubernetes object. Pass a file that contains your Deployment.")
    return workload


def _require_something_to_test(inputs: InstallInputs, *, is_upgraded: bool) -> None:
    """Raise InputError if there is no webhook, no real server that may register one, and no CRD to upgrade."""
    left_out = describe_left_out(inputs.left_out)
    if not inputs.releases:
        raise InputError("\n".join(["no release is left to check.", *left_out]))
    manifest, config = join_releases(inputs.releases), inputs.config
    specs = [release.spec for release in inputs.releases]
    has_real_images = config.pull or config.image or any(spec.images for spec in specs)
    if (has_real_images and manifest.documents) or (is_upgraded and manifest.crds):
        return
    paths = inputs.paths if left_out else [path for spec in specs for path in spec.paths] or inputs.paths
    require_a_webhook(replace(manifest, notes=[*manifest.notes, *left_out]), paths)


def _earlier_installs(current: InstallInputs, releases: ReadReleases) -> dict[str, Install]:
    """Return the install that each upgrade starts from: one for each release, and one under ALL_RELEASES."""
    installs: dict[str, Install] = {}
    for name in releases.earlier.by_release:
        installs[name] = _earlier_install(current, releases, [name])
        # An image that one earlier install has pulled is not pulled again for the next.
        current = replace(
            current, images=replace(current.images, pulled_images=installs[name].inputs.images.pulled_images)
        )
    if len(installs) == 1:
        (installs[ALL_RELEASES],) = installs.values()
    elif installs and ALL_RELEASES not in installs:
        installs[ALL_RELEASES] = _earlier_install(current, releases, releases.earlier.by_release)
    return installs


def _earlier_install(current: InstallInputs, releases: ReadReleases, upgraded: Collection[str]) -> Install:
    """Return the install in which the `upgraded` releases are at their earlier version."""
    releases_before_upgrade = [
        releases.earlier.by_release[release.spec.name] if release.spec.name in upgraded else release
        for release in current.releases
    ]
    inputs = replace(current, releases=releases_before_upgrade, test_app_files=NO_MANIFEST, is_earlier_version=True)
    try:
        if not inputs.is_dry_run_of_gitops_tree:
            _require_something_to_test(inputs, is_upgraded=True)
        return assemble_install(with_resolved_images(inputs), earlier={})
    except InputError as error:
        raise releases.earlier.error_about_earlier_version(error) from None
