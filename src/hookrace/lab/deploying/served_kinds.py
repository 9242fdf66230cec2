"""Waits for the API server to serve the kinds of new CRDs."""

from collections.abc import Iterable

from hookrace.core.kube import Object
from hookrace.driver.writer import Writer
from hookrace.manifests.kinds import kind_of_crd


def wait_until_crds_are_served(writer: Writer, objects: Iterable[Object]) -> None:
    """Wait for each CRD in `objects` to be served. Until then, a test request for its kind reaches no webhook."""
    for obj in objects:
        if obj["kind"] != "CustomResourceDefinition":
            continue
        kind = kind_of_crd(obj)
        if kind.versions:
            writer.wait_until_served(kind.api_version(), kind.kind)
