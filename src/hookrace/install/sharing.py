"""Decides whether renamed copies of an install can share a cluster, and makes those copies.

Only scenarios share clusters. `hookrace check` does not.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, annotations_of, describe, group_of
from hookrace.install.app_plan import renamed_test_app
from hookrace.install.model import Install
from hookrace.install.plan import renamed_plan
from hookrace.install.probes import renamed_probes
from hookrace.manifests.kinds import BUILT_IN
from hookrace.manifests.renaming import CERT_MANAGER_GROUP, PREFIX_LENGTH, Renaming

_MAX_NAMESPACE_LENGTH = 63 - PREFIX_LENGTH  # a namespace name has at most 63 characters, including the prefix
# Cluster-scoped kinds that are safe to share: a renamed object affects only the objects that refer to it by name.
_SHAREABLE_KINDS = {
    *CONFIGURATION_KINDS,
    *("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PriorityClass"),
    *("IngressClass", "RuntimeClass", "StorageClass", "CSIDriver"),
}
# The request fields through which a matchCondition could read a name that the prefix changes.
_READS_A_NAME = re.compile(r"(?i)name|group|apiVersion|userInfo|authorizer|\bkind\b|resource")


def renamed_for_shared_cluster(install: Install, prefix: str) -> Install:
    """Return a copy of the install whose names have the prefix. Raises InputError if it needs its own cluster."""
    if reason := why_not_shared(install):
        raise InputError(f"{' '.join(install.paths)} needs a scenario with exclusive=True: {reason}.")
    renaming = Renaming.for_objects(prefix, install.objects, install.webhooks)
    return replace(
        install,
        documents=[renaming.rename_document(document) for document in install.documents],
        plan=renamed_plan(install.plan, renaming),
        probe_plan=renamed_probes(install.probe_plan, renaming),
        test_app=renamed_test_app(install.test_app, renaming),
        samples=[renaming.rename_object(sample) for sample in install.samples],
        renaming=renaming,
        copied_from=install.without_overrides,
    )


def why_not_shared(install: Install) -> str | None:
    """Return why the install, or its earlier version, needs a cluster of its own. Return None if neither does."""
    install = install.without_overrides
    renaming = Renaming.for_objects("", install.objects, install.webhooks)
    for find_obstacles, reason in _OBSTACLES:
        for name in find_obstacles(install, renaming):
            return reason.format(name)
    return why_not_shared(install.before_upgrade()) if install.has_earlier_version() else None


def _real_images(install: Install, renaming: Renaming) -> Iterator[str]:
    return (image.pulled_for_manifest_name or image.name for image in install.real_images)


def _cluster_wide_objects(install: Install, renaming: Renaming) -> Iterator[str]:
    objects = [document.obj for document in install.documents]
    objects += [write.obj for write in install.test_app.writes if write.is_from_user]
    for obj in objects:
        kind = BUILT_IN.get((group_of(obj), obj["kind"]))
        is_default_class = obj.get("globalDefault") or any("is-default-class" in key for key in annotations_of(obj))
        if kind and not kind.namespaced and (kind.kind not in _SHAREABLE_KINDS or is_default_class):
            yield describe(obj)


def _objects_in_several_releases(install: Install, renaming: Renaming) -> Iterator[str]:
    return (describe(document.obj) for document in install.documents if document.origin.later_copies)


def _own_cert_manager_kinds(install: Install, renaming: Renaming) -> Iterator[str]:
    is_used = any(group_of(document.obj) == CERT_MANAGER_GROUP for document in install.documents)
    if is_used and CERT_MANAGER_GROUP in renaming.groups:
        yield CERT_MANAGER_GROUP


def _long_namespaces(install: Install, renaming: Renaming) -> Iterator[str]:
    return (name for name in sorted(renaming.namespaces) if len(name) > _MAX_NAMESPACE_LENGTH)


def _webhooks_that_match_by_name(install: Install, renaming: Renaming) -> Iterator[str]:
    for webhook in install.webhooks:
        for condition in webhook.spec.get("matchConditions", []):
            expression = condition["expression"]
            if _READS_A_NAME.search(expression) or any(name in expression for name in renaming.namespaces):
                yield webhook.name


def _servers_with_static_certificates(install: Install, renaming: Renaming) -> Iterator[str]:
    return (server.name for server in install.servers if "static" in server.certificate_sources)


def _workloads_that_run_kubectl(install: Install, renaming: Renaming) -> Iterator[str]:
    return (describe(stand_in.workload.obj) for stand_in in install.plan.stand_ins if stand_in.kubectl_arguments)


def _node_labels(install: Install, renaming: Renaming) -> Iterator[str]:
    return iter(install.plan.node_labels)


# Each row has a function that yields the names of whatever prevents sharing, and a message template for such a name.
# The first name that is found gives the reason.
_OBSTACLES: list[tuple[Callable[[Install, Renaming], Iterator[str]], str]] = [
    (_real_images, "the image {} expects the install's objects to have their original names"),
    (_cluster_wide_objects, "{} affects the whole cluster"),
    (_objects_in_several_releases, "several releases define {}"),
    (
        _own_cert_manager_kinds,
        "the install both defines and uses kinds in {}, which hookrace's stand-in for cert-manager serves cluster-wide",
    ),
    (_long_namespaces, "the namespace {} is too long to take a prefix"),
    (_webhooks_that_match_by_name, "renaming the objects could change what a matchCondition of the webhook {} matches"),
    (_servers_with_static_certificates, "the certificate of {} is valid only for the original Service name"),
    (_workloads_that_run_kubectl, "{} runs kubectl, which refers to objects by their original names"),
    (_node_labels, "a DaemonSet of the install needs labels on the node"),
]
