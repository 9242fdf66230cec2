"""Determines which image in the manifest each --image value replaces."""

from collections.abc import Sequence

from hookrace.core.errors import InputError
from hookrace.install.plan.server_builder import serving_ports_as_written
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, pod_spec_of
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write

KO_PREFIX = "ko://"  # ko replaces such an image name with the image that it builds from the Go import path


def images_in(manifest: Manifest) -> dict[str, Document]:
    """Map each image in the manifest to a workload that runs it."""
    images = {}
    for workload in workloads_in(manifest):
        for container in containers_of(pod_spec_of(workload.obj)):
            if container.get("image"):
                images[container["image"]] = workload
    return images


def match_images(manifest: Manifest, given: Sequence[str]) -> dict[str, str]:
    """Map image names in the manifest to the `given` images.

    Images are matched by exact name first, and then by repository. If one given image remains and the webhook servers
    use only one image, those two are matched. Any other image maps to itself if a real program may create workloads.
    """
    manifest_images = list(images_in(manifest))
    matched = {name: name for name in given if name in manifest_images}
    for name in given:
        if name not in matched.values():
            unmatched = [image for image in manifest_images if image not in matched]
            matched |= {image: name for image in unmatched if _repository(image) == _repository(name)}
    unmatched_given = [name for name in dict.fromkeys(given) if name not in matched.values()]
    if not unmatched_given:
        return matched
    serving = _serving_images(manifest) if manifest.every_webhook else manifest_images
    if len(unmatched_given) == 1 and len(serving) == 1 and serving[0] not in matched:
        return matched | {serving[0]: unmatched_given[0]}
    if matched and _may_create_workloads(manifest):
        return matched | {name: name for name in unmatched_given}
    raise InputError(
        f"--image {', '.join(unmatched_given)}: cannot tell which container this image is for. Tag the image with the "
        f"name of one of the manifest's images: {', '.join(manifest_images) or 'it has none'}."
    )


def _may_create_workloads(manifest: Manifest) -> bool:
    roles = roles_that_write(manifest, "apps", "deployments", "statefulsets", "daemonsets")
    return bool(roles) or binds_cluster_admin(manifest)


def _repository(image: str) -> str:
    """Return the image name without tag, digest or registry host. A locally built image often lacks the host."""
    if image.startswith(KO_PREFIX):  # ko names the image after the Go import path, in lower case.
        return image.removeprefix(KO_PREFIX).lower()
    folder, slash, last_part = image.partition("@")[0].rpartition("/")
    name = folder + slash + last_part.partition(":")[0]
    first_part, slash, rest = name.partition("/")
    starts_with_a_host = slash and ("." in first_part or ":" in first_part or first_part == "localhost")
    return (rest if starts_with_a_host else name).removeprefix("library/")


def _serving_images(manifest: Manifest) -> list[str]:
    return sorted(
        {serving_port.container.get("image", "") for serving_port in serving_ports_as_written(manifest)} - {""}
    )
