"""What the patches of several findings have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.checks.findings.evidence import Case
from hookrace.core.kube import NAME_LABEL, Object, ObjectRef, describe, dig
from hookrace.core.result import Finding
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.selectors import labels_matching
from hookrace.manifests.strategic_merge import as_one, combined, merged, patch_for, patch_for_webhook

NOTHING = "Nothing."
_SPARE_SINGLE_REQUESTS = (
    "The webhook {name} takes only namespaces that must be spared, so leaving them out would switch it off. "
    "Spare only the requests that must get through, with an objectSelector or a matchCondition."
)


@dataclass(frozen=True)
class Fix:
    patches: list[Object] = field(default_factory=list)
    gives_up: str = ""
    why_none: str = ""

    def __add__(self, other: "Fix") -> "Fix":
        costs = [each.gives_up for each in (self, other) if each.patches and each.gives_up != NOTHING]
        return Fix([*self.patches, *other.patches], " ".join(costs) or NOTHING, self.why_none or other.why_none)


def with_fix(case: Case, finding: Finding, fix: Fix) -> Finding:
    documents, why = {each.ref: each for each in case.written.documents}, fix.why_none
    for patch in fix.patches:
        document = documents.get(ObjectRef.of(patch))
        if document is None or document.is_registered:
            why = f"{describe(patch)} is written by a program, and not by the input"
        elif not document.is_in_the_files and document.obj["kind"] != "CustomResourceDefinition":
            why = f"OLM makes {describe(patch)}, so the change belongs in the ClusterServiceVersion"
    for patch in [] if why else combined(fix.patches):
        if name := webhook_switched_off(documents[ObjectRef.of(patch)].obj, patch):
            why = f"it would leave {name} with no namespace to match"
            finding = finding.model_copy(update={"fix": _SPARE_SINGLE_REQUESTS.format(name=name)})
    if why or not fix.patches:
        return finding.model_copy(update={"proof": f"There is no patch: {why or 'the input has nothing to change'}."})
    return finding.model_copy(update={"patch": as_one(fix.patches), "gives_up": fix.gives_up})


def webhook_switched_off(obj: Object, patch: Object) -> str:
    """The name of a webhook whose namespaceSelector can match before the patch and cannot after it, or else ""."""
    for before, after in zip(obj.get("webhooks", []), merged(obj, patch).get("webhooks", []), strict=False):
        could_match, can_match = (labels_matching(one.get("namespaceSelector")) is not None for one in (before, after))
        if could_match and not can_match:
            return str(before["name"])
    return ""


def sparing_namespaces(webhooks: Sequence[Webhook], namespaces: Sequence[str]) -> Fix:
    if not namespaces:
        return Fix()
    patches = []
    for each in webhooks:
        present = dig(each.spec, "namespaceSelector", "matchExpressions", default=[])
        added = {"key": NAME_LABEL, "operator": "NotIn", "values": list(namespaces)}
        patches.append(patch_for_webhook(each, {"namespaceSelector": {"matchExpressions": [*present, added]}}))
    return Fix(patches, f"Objects in {', '.join(namespaces)} are no longer sent to it, whoever writes them.")


def workload_of(case: Case, server: Server) -> Object:
    return next(each.obj for each in case.written.documents if each.ref == server.ref)


def container_of(case: Case, server: Server) -> Object:
    containers: list[Object] = pod_of(workload_of(case, server))["containers"]
    return next(each for each in containers if each["name"] == server.containers[0])


def on_the_pod(case: Case, server: Server, container: Object, pod: Object | None = None) -> Object:
    spec = {"containers": [{"name": server.containers[0], **container}]} | (pod or {})
    return patch_for(workload_of(case, server), {"spec": {"template": {"spec": spec}}})


def without_placeholders(webhooks: Sequence[Webhook]) -> Fix:
    """For a caBundle that another program fills."""
    patches = []
    for each in (each for each in webhooks if "caBundle" in each.spec["clientConfig"]):
        change: Object = {"clientConfig": {"caBundle": None}}
        of_a_crd = patch_for(each.configuration.obj, {"spec": {"conversion": {"webhook": change}}})
        patches.append(of_a_crd if each.converts else patch_for_webhook(each, change))
    return Fix(patches, NOTHING)
