"""Collects everything that an install lacks."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.install.plan.certificates.certificate_plan import CertificatePlan
from hookrace.install.plan.missing.certificate_providers import missing_certificate_providers
from hookrace.install.plan.missing.namespaces_and_crds import missing_crds, missing_namespaces
from hookrace.install.plan.missing.pod_references import missing_for_pods
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.model import CertificateWrites, MissingObject
from hookrace.install.plan.similar_names import kind_and_name


def find_missing_objects(
    writers: RuntimeWriters, certificate_plans: Sequence[CertificatePlan], writes_by_hookrace: CertificateWrites
) -> tuple[MissingObject, ...]:
    """Return one entry for each missing object, even if several objects refer to it."""
    manifest = writers.programs.manifest
    for_pods = list(missing_for_pods(writers, certificate_plans))
    for_certificates = missing_certificate_providers(writers, certificate_plans, writes_by_hookrace, for_pods)
    in_left_out_releases = {kind_and_name(ref) for ref in manifest.defined_elsewhere}
    by_title: dict[str, MissingObject] = {}
    for missing in (*missing_namespaces(manifest), *missing_crds(manifest), *for_pods, *for_certificates):
        # A snapshot of a live cluster omits many objects that exist on that cluster, so report nothing for it.
        if (
            not manifest.of_same_release_as(missing.needed_by).is_a_snapshot
            and missing.title not in in_left_out_releases
            and missing.needed_by.has_a_version_in_the_input  # An operator creates what its own workloads need.
        ):
            first = by_title.get(missing.title, missing)
            by_title[missing.title] = replace(
                first, unready_workloads=first.unready_workloads | missing.unready_workloads
            )
    return tuple(by_title.values())
