"""Selects the objects of a snapshot: webhook configurations, CRDs, webhook servers, and those servers' policies."""

from collections import defaultdict
from collections.abc import Sequence

import yaml

from hookrace.core import labels, progress
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, labels_of, name_of
from hookrace.install.lifecycle_settings import is_budget_of
from hookrace.manifests.manifest import converted_versions, service_of
from hookrace.manifests.pod_templates import SERVING_KINDS, template_of
from hookrace.manifests.selectors import selector_matches
from hookrace.snapshot.cluster_reader import ClusterReader
from hookrace.snapshot.sanitizing import sanitize

# These Namespaces are always included, because their labels decide which webhooks intercept the requests of Kubernetes'
# own components.
_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-node-lease")


def take_snapshot(context: str, kubeconfig: str | None) -> str:
    """Return the snapshot as YAML. Objects that could not be read are reported, and listed in a comment at the top."""
    reader = ClusterReader(context, kubeconfig)
    configurations = _read_configurations(reader)
    crds = _read_crds(reader, configurations)
    client_configs = _client_configs(configurations, crds)
    if not client_configs:
        reason = "the cluster has none. Choose another context"
        if reader.forbidden_reads:
            reason = (
                f"your user may not read {', '.join(reader.forbidden_reads)}. "
                "Ask a cluster administrator for read access"
            )
        raise InputError(f"the context {context} shows no webhook: {reason}.")
    namespaces, servers = _read_namespaces_and_servers(reader, client_configs)

    warnings = [f"Could not read {objects}: the request was forbidden." for objects in reader.forbidden_reads]
    for warning in warnings:
        progress.say(warning)
    comments = ["A snapshot for use with `hookrace check`. Do not apply it to a cluster.", *warnings]
    documents = [sanitize(obj) for obj in (*namespaces, *crds, *servers, *configurations)]
    body = yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True)
    return "".join(f"# {comment}\n" for comment in comments) + str(body)


def _read_configurations(reader: ClusterReader) -> list[Object]:
    """Return the webhook configurations that have webhooks, except for hookrace's own."""
    configurations = []
    for kind in CONFIGURATION_KINDS:
        configurations += reader.list_objects("admissionregistration.k8s.io/v1", kind) or []
    return [obj for obj in configurations if obj.get("webhooks") and labels.MARKER not in labels_of(obj)]


def _read_crds(reader: ClusterReader, configurations: Sequence[Object]) -> list[Object]:
    """Return the CRDs that have a conversion webhook, or that a webhook's rule names."""
    rules = []
    for configuration in configurations:
        for webhook in configuration["webhooks"]:
            rules += webhook.get("rules", [])
    crds = reader.list_objects("apiextensions.k8s.io/v1", "CustomResourceDefinition") or []
    return [crd for crd in crds if converted_versions(crd) or any(_rule_names_crd(rule, crd) for rule in rules)]


def _rule_names_crd(rule: Object, crd: Object) -> bool:
    """Return True if the rule selects the CRD by its group or by its resource name.

    A rule for all resources of all groups does not count, because built-in kinds are enough to test such a rule.
    """
    resources = {resource.partition("/")[0] for resource in rule["resources"]}
    names_resource = crd["spec"]["names"]["plural"] in resources
    if crd["spec"]["group"] in rule["apiGroups"]:
        return names_resource or "*" in resources
    return "*" in rule["apiGroups"] and names_resource


def _client_configs(configurations: Sequence[Object], crds: Sequence[Object]) -> list[Object]:
    admission = [webhook["clientConfig"] for configuration in configurations for webhook in configuration["webhooks"]]
    conversion = [dig(crd, "spec", "conversion", "webhook", "clientConfig") for crd in crds if converted_versions(crd)]
    return admission + conversion


def _read_namespaces_and_servers(
    reader: ClusterReader, client_configs: Sequence[Object]
) -> tuple[list[Object], list[Object]]:
    service_names: dict[str, set[str]] = defaultdict(set)
    for client_config in client_configs:
        if service := service_of(client_config):
            service_names[service.namespace].add(service.name)
    namespace_names, servers = [], []
    for namespace in sorted(service_names):
        objects = _read_servers(reader, namespace, service_names[namespace])
        # Leave out a Namespace whose servers cannot be read. If it were included, `hookrace check` would wrongly report
        # a missing Service.
        if objects is not None:
            namespace_names.append(namespace)
            servers += objects
    namespace_names += [name for name in _SYSTEM_NAMESPACES if name not in service_names]
    namespaces = [reader.get_namespace(name) for name in namespace_names]
    return [namespace for namespace in namespaces if namespace], servers


def _read_servers(reader: ClusterReader, namespace: str, service_names: set[str]) -> list[Object] | None:
    """Return the named Services, their workloads and the workloads' policies. Return None if reading is forbidden."""
    all_services = reader.list_objects("v1", "Service", namespace)
    workload_lists = [reader.list_objects("apps/v1", kind, namespace) for kind in SERVING_KINDS]
    if all_services is None or None in workload_lists:
        return None
    services = [service for service in all_services if name_of(service) in service_names]
    workloads = []
    for workload_list in filter(None, workload_lists):
        workloads += [workload for workload in workload_list if _is_selected_by_any(services, workload)]
    policies = _read_policies(reader, namespace, workloads) if workloads else []
    return [*services, *workloads, *policies]


def _is_selected_by_any(services: Sequence[Object], workload: Object) -> bool:
    pod_labels = labels_of(template_of(workload))
    selectors = [service["spec"].get("selector") for service in services]
    return any(selector and selector.items() <= pod_labels.items() for selector in selectors)


def _read_policies(reader: ClusterReader, namespace: str, workloads: Sequence[Object]) -> list[Object]:
    """Return the PodDisruptionBudgets and the NetworkPolicies that select the pods of these workloads."""
    policies = []
    for budget in reader.list_objects("policy/v1", "PodDisruptionBudget", namespace) or []:
        if any(is_budget_of(budget, workload) for workload in workloads):
            policies.append(budget)
    for policy in reader.list_objects("networking.k8s.io/v1", "NetworkPolicy", namespace) or []:
        selector = policy["spec"].get("podSelector")
        if any(selector_matches(selector, labels_of(template_of(workload))) for workload in workloads):
            policies.append(policy)
    return policies
