"""Which of a cluster's objects a snapshot takes."""

from collections.abc import Iterator, Sequence

import yaml

from hookrace.core import labels, progress
from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, labels_of, name_of
from hookrace.install.lifecycle_settings import is_budget_of
from hookrace.manifests.manifest import ServiceRef, converted_versions, service_of
from hookrace.manifests.pod_templates import SERVING_KINDS, template_of
from hookrace.manifests.selectors import selector_matches
from hookrace.snapshot.cluster_reader import Reader
from hookrace.snapshot.sanitizing import reduced

_ADMISSION = "admissionregistration.k8s.io/v1"
_ALWAYS = ("default", "kube-system", "kube-node-lease")  # whose labels decide what the system's requests meet


def take_snapshot(context: str, kubeconfig: str | None) -> str:
    """As YAML. What could not be read is said, and stands in a comment at its top."""
    reader = Reader(context, kubeconfig)
    found = [each for kind in CONFIGURATION_KINDS for each in reader.items(_ADMISSION, kind) or []]
    configurations = [each for each in found if each.get("webhooks") and labels.MARKER not in labels_of(each)]
    every_crd = reader.items("apiextensions.k8s.io/v1", "CustomResourceDefinition") or []
    crds = [each for each in every_crd if converted_versions(each) or _is_named_by(configurations, each)]
    clients = [one["clientConfig"] for each in configurations for one in each["webhooks"]]
    clients += [dig(each, "spec", "conversion", "webhook", "clientConfig") for each in crds if converted_versions(each)]
    if not clients:
        why = (
            f"it may not read {', '.join(reader.unread)}. Ask for that"
            if reader.unread
            else "it has none. Name another"
        )
        raise InputError(f"the context {context} shows no webhook: {why}.")
    called = sorted({ref for each in clients if (ref := service_of(each))})
    homes = {ref.namespace: [each for each in called if each.namespace == ref.namespace] for ref in called}
    served = {home: objects for home, refs in homes.items() if (objects := _serving(reader, home, refs)) is not None}
    # A namespace without the Service that is called would read as a fault, so one that could not be read is left out.
    names = [each for each in dict.fromkeys([*served, *_ALWAYS]) if each in served or each not in homes]
    namespaces = [one for each in names if (one := reader.named("v1", "Namespace", each))]
    objects = [*namespaces, *crds, *(each for own in served.values() for each in own), *configurations]
    unread = [f"Could not read {each}, which is forbidden." for each in reader.unread]
    for line in unread:
        progress.say(line)
    head = "".join(f"# {line}\n" for line in ["A snapshot, for `hookrace check`. It is not to be applied.", *unread])
    return head + str(
        yaml.dump_all(map(reduced, objects), Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True)
    )


def _is_named_by(configurations: Sequence[Object], crd: Object) -> bool:
    """A rule for every group is as well tested with the built-in kinds."""
    rules = (rule for each in configurations for one in each["webhooks"] for rule in one.get("rules", []))
    plural = crd["spec"]["names"]["plural"]
    return any(
        (crd["spec"]["group"] in each["apiGroups"] and {"*", plural} & _resources(each))
        or ("*" in each["apiGroups"] and plural in _resources(each))
        for each in rules
    )


def _resources(rule: Object) -> set[str]:
    return {each.partition("/")[0] for each in rule["resources"]}


def _serving(reader: Reader, home: str, called: Sequence[ServiceRef]) -> list[Object] | None:
    """None if its Services or its workloads are forbidden."""
    lists = [reader.items("v1", "Service", home), *(reader.items("apps/v1", each, home) for each in SERVING_KINDS)]
    if any(each is None for each in lists):
        return None
    services = [each for each in lists[0] or [] if name_of(each) in {one.name for one in called}]
    selectors = [selector for each in services if (selector := each["spec"].get("selector"))]
    workloads = [
        each
        for found in lists[1:]
        for each in found or []
        if any(selector.items() <= labels_of(template_of(each)).items() for selector in selectors)
    ]
    return [*services, *workloads, *(_around(reader, home, workloads) if workloads else [])]


def _around(reader: Reader, home: str, workloads: Sequence[Object]) -> Iterator[Object]:
    for each in reader.items("policy/v1", "PodDisruptionBudget", home) or []:
        if any(is_budget_of(each, one) for one in workloads):
            yield each
    for each in reader.items("networking.k8s.io/v1", "NetworkPolicy", home) or []:
        if any(selector_matches(each["spec"].get("podSelector"), labels_of(template_of(one))) for one in workloads):
            yield each
