"""Works out which of the manifest's images each --image stands for."""

from collections.abc import Sequence

from hookrace.core.errors import InputError
from hookrace.install.plan.server_builder import routes_as_written
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, pod_of


def images_in(manifest: Manifest) -> dict[str, Document]:
    """Map each image in the manifest to a workload that runs it."""
    images = {}
    for workload in workloads_in(manifest):
        for container in containers_of(pod_of(workload.obj)):
            if container.get("image"):
                images[container["image"]] = workload
    return images


def match_images(manifest: Manifest, given: Sequence[str]) -> dict[str, str]:
    """Map images as written to the given ones: by name, then by repository, then as the only webhook server's."""
    written = list(images_in(manifest))
    matched = {name: name for name in given if name in written}
    for name in given:
        if name not in matched.values():
            unmatched = [image for image in written if image not in matched]
            matched |= {image: name for image in unmatched if _repository(image) == _repository(name)}
    left_over = [name for name in dict.fromkeys(given) if name not in matched.values()]
    if not left_over:
        return matched
    serving = _serving_images(manifest) if manifest.every_webhook else written
    if len(left_over) == 1 and len(serving) == 1 and serving[0] not in matched:
        return matched | {serving[0]: left_over[0]}
    raise InputError(
        f"--image {', '.join(left_over)}: cannot tell which container this is for. "
        f"Tag it with the name of one of the manifest's images: {', '.join(written) or 'it has none'}."
    )


def _repository(image: str) -> str:
    """Drop the tag, the digest and the registry's host, which engines add and a local build often lacks."""
    folder, slash, last_part = image.partition("@")[0].rpartition("/")
    name = folder + slash + last_part.partition(":")[0]
    first_part, slash, rest = name.partition("/")
    starts_with_a_host = slash and ("." in first_part or ":" in first_part or first_part == "localhost")
    return (rest if starts_with_a_host else name).removeprefix("library/")


def _serving_images(manifest: Manifest) -> list[str]:
    return sorted({route.container.get("image", "") for route in routes_as_written(manifest)} - {""})
