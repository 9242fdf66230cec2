"""Implements --pull. The host's container engine fetches the images, because the nodes have no network access."""

import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.kube import Object, describe, dig
from hookrace.install.user_images import INCOMPLETE_EXPORT_ADVICE, PULLED_IMAGE_PREFIX, SAVE_SECONDS, RealImage
from hookrace.machine import cache, engine, shell
from hookrace.machine.image_archive_contents import find_damage, read_images
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import containers_of, is_workload, pod_spec_of

_IMAGE_NAME = re.compile(r"(\w[\w.-]*(:\d+)?/)?[a-z0-9][a-z0-9_./-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?")
_HOST_NAMESPACE_FIELDS = ("hostNetwork", "hostPID", "hostIPC")


class _Unavailable(InputError):
    """The image's name is not valid, or its registry does not give out the image."""


def pull_images(documents_by_image: Mapping[str, Document], optional: Collection[str] = ()) -> dict[str, RealImage]:
    """Pull each image. `documents_by_image` maps an image name to a document that uses the image.

    Raises one InputError that lists every image that could not be pulled. An `optional` image that is not available is
    left out of the result instead.
    """
    pulled, problems, advice = {}, [], []
    for done, (name, document) in enumerate(documents_by_image.items()):
        try:
            with progress.step(f"{progress.bar(done, len(documents_by_image))} Pulling {name}"):
                pulled[name] = _pull_image(name)
        except InputError as error:
            if isinstance(error, _Unavailable):
                if name in optional:
                    continue
                advice = ["Log in to the image's registry, correct the image name, or pass a local image with --image."]
            problems.append(f"{document.file}:{document.line}: --pull cannot get {name}: {error}")
    if problems:
        raise InputError("\n".join([*problems, *advice]))
    return pulled


def _pull_image(name: str) -> RealImage:
    if not _IMAGE_NAME.fullmatch(name):
        raise _Unavailable("the image name is not valid")
    container_engine, local_name = engine.find(), engine.normalize_image_ref(name)
    has_digest = "@" in name

    def pull_and_get_id() -> str:
        try:
            container_engine.pull(name)
        except shell.Failed as failure:
            last_line = failure.errors.strip().rpartition("\n")[2]
            raise _Unavailable(last_line[:400]) from None
        return str(dig(container_engine.inspect_image(local_name), "Id"))

    def save_to(folder: Path) -> None:
        if has_digest:
            pull_and_get_id()
        container_engine.run("save", "-o", folder / "image.tar", local_name, timeout=SAVE_SECONDS)
        architecture = dig(container_engine.inspect_image(local_name), "Architecture", default="")
        if damage := find_damage(read_images(folder / "image.tar"), architecture):
            raise InputError(
                f"`{container_engine.name} save` wrote a damaged archive: {damage}. {INCOMPLETE_EXPORT_ADVICE}."
            )

    # A tag can be moved to another image, so it is pulled every time. A digest always names the same image, so a cached
    # archive is enough.
    key = cache.digest(name, "" if has_digest else pull_and_get_id())
    _discard_if_damaged(cache.location(f"pulled-{key}", cache.PULLED))
    folder = cache.entry(f"pulled-{key}", f"Caching {name}", save_to, cache.PULLED)
    return RealImage(PULLED_IMAGE_PREFIX + key, folder / "image.tar", pulled_for_manifest_name=name)


def _discard_if_damaged(cache_entry: Path) -> None:
    """Earlier versions of hookrace cached an archive without checking its blobs."""
    if cache.is_intact(cache_entry) and find_damage(read_images(cache_entry / "image.tar")):
        shutil.rmtree(cache_entry, ignore_errors=True)


def privileged_workloads(documents: Sequence[Document]) -> list[str]:
    """Describe each workload that has access to its node, and say which settings give it that access."""
    descriptions = []
    for document in documents:
        if is_workload(document.obj) and (settings := _node_access_settings(pod_spec_of(document.obj))):
            descriptions.append(f"{describe(document.obj)} ({', '.join(settings)})")
    return descriptions


def _node_access_settings(pod: Object) -> list[str]:
    contexts = [container.get("securityContext", {}) for container in containers_of(pod)]
    settings = ["privileged" for context in contexts if context.get("privileged")]
    for context in contexts:
        settings += [name for name in dig(context, "capabilities", "add", default=[]) if "ADMIN" in name]
    settings += [field for field in _HOST_NAMESPACE_FIELDS if pod.get(field)]
    for volume in pod.get("volumes", []):
        if "hostPath" in volume:
            settings.append(f"hostPath {dig(volume, 'hostPath', 'path')}")
    return list(dict.fromkeys(settings))
