"""What the install needs, and neither the input nor a plain cluster has: the error `missing-object`."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.missing import certificate_providers, cluster_wide, pod_references
from hookrace.install.plan.model import Credentials, MissingObject
from hookrace.install.plan.writers import Writers


def missing_objects(draft: Draft, served: Sequence[tuple[Route, Credentials]]) -> list[MissingObject]:
    """One for each object, however many others need it."""
    writers = Writers(draft)
    of_pods = list(pod_references.missing(draft, writers, served))
    found: dict[str, MissingObject] = {}
    for absent in (
        *cluster_wide.missing(draft),
        *of_pods,
        *certificate_providers.missing(draft, writers, served, of_pods),
    ):
        if not draft.manifest.around(absent.user).is_a_snapshot:  # it leaves out much that its cluster has
            first = found.setdefault(absent.title, absent)
            found[absent.title] = replace(first, unready=first.unready | absent.unready)
    return list(found.values())
