"""--pull: the host's engine fetches an install's images, since the nodes are sealed."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import InputError
from hookrace.core.kube import describe, dig
from hookrace.install.user_images import PULLED, RealImage
from hookrace.machine import cache, engine, shell
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import containers_of, is_workload, pod_of

_NAME = re.compile(r"(\w[\w.-]*(:\d+)?/)?[a-z0-9][a-z0-9_./-]*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?")
_HOST_FIELDS = ("hostNetwork", "hostPID", "hostIPC")


def pull(places: dict[str, Document]) -> dict[str, RealImage]:
    """Each image, by its name as written. Raises InputError, naming all that cannot be had."""
    pulled, problems = {}, []
    for done, (name, document) in enumerate(places.items()):
        try:
            with progress.step(f"{progress.bar(done, len(places))} Pulling {name}"):
                pulled[name] = _pull(name)
        except InputError as error:
            problems.append(f"{document.file}:{document.line}: --pull cannot get {name}: {error}")
    if problems:
        advice = "Log in to its registry, correct the name, or give a local image with --image."
        raise InputError("\n".join([*problems, advice]))
    return pulled


def _pull(name: str) -> RealImage:
    if not _NAME.fullmatch(name):
        raise InputError("that is not the name of an image")
    runtime, local = engine.find(), engine.one_image(name)

    def fetch() -> str:
        try:
            runtime.pull(name)
        except shell.Failed as failure:
            raise InputError(failure.errors.strip().rpartition("\n")[2][:400]) from None
        return str(dig(runtime.inspect_image(local), "Id"))

    def save(folder: Path) -> None:
        if "@" in name:
            fetch()
        runtime.run("save", "-o", folder / "image.tar", local, timeout=900)

    # A tag can move, so its registry is always asked. A digest cannot.
    key = cache.digest(name, "" if "@" in name else fetch())
    return RealImage(
        PULLED + key, cache.entry(f"pulled-{key}", f"Keeping {name}", save, cache.PULLED) / "image.tar", name
    )


def reach_into_the_node(documents: Sequence[Document]) -> Iterator[str]:
    """The workloads that are privileged, or as good as that, each with how."""
    for workload in (each.obj for each in documents if is_workload(each.obj)):
        pod = pod_of(workload)
        contexts = [each.get("securityContext", {}) for each in containers_of(pod)]
        ways = ["privileged" for each in contexts if each.get("privileged")]
        ways += [name for each in contexts for name in dig(each, "capabilities", "add", default=[]) if "ADMIN" in name]
        ways += [each for each in _HOST_FIELDS if pod.get(each)]
        ways += [f"hostPath {dig(each, 'hostPath', 'path')}" for each in pod.get("volumes", []) if "hostPath" in each]
        if ways:
            yield f"{describe(workload)} ({', '.join(dict.fromkeys(ways))})"
