"""Objects that depend on something a sealed cluster lacks, and would fail there for that reason alone."""

from contextlib import suppress

from hookrace.kube import SERVICE_LABEL, Object, dig, group_of, labels_of, name_of, namespace_of, version_of
from hookrace.subject.adapt.draft import Draft
from hookrace.subject.adapt.pods import remove
from hookrace.subject.adapt.routing import Elsewhere, endpoints_of
from hookrace.subject.manifest import service_of
from hookrace.subject.reading.kinds import CERT_MANAGER

_COMPUTE = ("cpu", "memory", "ephemeral-storage")


def adapt_surroundings(draft: Draft) -> None:
    for obj in draft.objects():
        key = group_of(obj), obj["kind"]
        if remove(obj["metadata"], "finalizers"):
            draft.note(obj, "its finalizers are removed, because no controller here would remove them")
        if key in CERT_MANAGER and key not in draft.manifest.crds and version_of(obj) != "v1":
            obj["apiVersion"] = "cert-manager.io/v1"
            draft.note(obj, "applied as cert-manager.io/v1, the version that hookrace's issuer serves")
        if adapt := _ADAPTERS.get(key):
            adapt(draft, obj)


def _service(draft: Draft, service: Object) -> None:
    spec = service["spec"]
    if spec.get("type") == "LoadBalancer":
        spec["type"] = "ClusterIP"
        balancing = [key for key in spec if "loadbalancer" in key.lower()]
        remove(spec, "externalTrafficPolicy", *balancing)
        draft.note(service, "a ClusterIP Service, because nothing here makes or removes load balancers")
    if spec.get("ipFamilyPolicy") == "RequireDualStack":
        spec["ipFamilyPolicy"] = "PreferDualStack"
        draft.note(service, "prefers dual stack instead of requiring it")


def _autoscaler(draft: Draft, autoscaler: Object) -> None:
    kind, name = (str(dig(autoscaler, "spec", "scaleTargetRef", key)) for key in ("kind", "name"))
    target = draft.manifest.find(kind, name, namespace_of(autoscaler), "apps")
    least = dig(autoscaler, "spec", "minReplicas")
    if target and isinstance(least, int) and dig(target.obj, "spec", "replicas", default=1) < least:
        target.obj["spec"]["replicas"] = least
        draft.note(target.obj, f"{least} replicas, its autoscaler's minimum")
    draft.leave_out(autoscaler, "it would change replicas during the check")


def _api_service(draft: Draft, api: Object) -> None:
    if not dig(api, "spec", "service"):
        return
    with suppress(Elsewhere, KeyError, TypeError):
        if all(draft.is_real(each.container) for each in endpoints_of(draft.manifest, service_of(api["spec"]))):
            return
    draft.leave_out(api, "an API with no server breaks discovery and the deletion of namespaces")


def _quota(draft: Draft, quota: Object) -> None:
    hard = dig(quota, "spec", "hard", default={})
    if compute := [key for key in hard if key.rpartition(".")[2] in _COMPUTE]:
        remove(hard, *compute)
        draft.note(quota, f"no longer bounds {', '.join(compute)}, because the stand-in's needs differ")


def _limit_range(draft: Draft, limits: Object) -> None:
    draft.leave_out(limits, "the stand-in's needs differ")


def _addresses(draft: Draft, addresses: Object) -> None:
    name = labels_of(addresses).get(SERVICE_LABEL, name_of(addresses))
    called = {each.service[:2] for each in draft.manifest.webhooks if each.service}
    if (namespace_of(addresses), name) in called or draft.manifest.find("Service", name, namespace_of(addresses)):
        draft.leave_out(addresses, "its addresses may be outside the cluster")


_ADAPTERS = {
    ("", "Service"): _service,
    ("", "ResourceQuota"): _quota,
    ("", "LimitRange"): _limit_range,
    ("", "Endpoints"): _addresses,
    ("discovery.k8s.io", "EndpointSlice"): _addresses,
    ("autoscaling", "HorizontalPodAutoscaler"): _autoscaler,
    ("apiregistration.k8s.io", "APIService"): _api_service,
}
