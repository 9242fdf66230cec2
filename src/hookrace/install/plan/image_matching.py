"""Which of the manifest's images a user's --image stands for."""

from collections.abc import Sequence
from contextlib import suppress

from hookrace.core.errors import InputError
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import containers_of, is_workload, pod_of
from hookrace.manifests.routing import Elsewhere, endpoints_of


def images_in(manifest: Manifest) -> dict[str, Document]:
    """Each with a workload that runs it."""
    workloads = [each for each in manifest.documents if is_workload(each.obj)]
    return {c["image"]: each for each in workloads for c in containers_of(pod_of(each.obj)) if c.get("image")}


def match_images(manifest: Manifest, names: Sequence[str]) -> dict[str, str]:
    """Map images as the manifest writes them to given names: by name, by repository, or as the one webhook image."""
    images = list(images_in(manifest))
    matched = {name: name for name in names if name in images}
    for name in names:
        if name not in matched.values():
            same = [each for each in images if each not in matched and _repository(each) == _repository(name)]
            matched |= dict.fromkeys(same, name)
    left = [name for name in dict.fromkeys(names) if name not in matched.values()]
    serving = _serving_images(manifest) if manifest.every_webhook else images
    if len(left) == 1 and len(serving) == 1 and serving[0] not in matched:
        return matched | {serving[0]: left[0]}
    if left:
        raise InputError(
            f"--image {', '.join(left)}: cannot tell which container this is for. "
            f"Tag it with the name of one of the manifest's images: {', '.join(images) or 'it has none'}."
        )
    return matched


def _repository(image: str) -> str:
    folder, slash, last = image.partition("@")[0].rpartition("/")
    name = folder + slash + last.partition(":")[0]
    first, slash, rest = name.partition("/")
    # Engines add or drop the registry's host, and a local build is often tagged without it.
    hosted = slash and ("." in first or ":" in first or first == "localhost")
    return (rest if hosted else name).removeprefix("library/")


def _serving_images(manifest: Manifest) -> list[str]:
    images: set[str] = set()
    for webhook in manifest.every_webhook:
        with suppress(Elsewhere):
            images.update(each.container.get("image", "") for each in endpoints_of(manifest, webhook.service))
    return sorted(images - {""})
