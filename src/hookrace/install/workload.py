"""Plans the workload that a scenario deploys beside a user's install: that of --workload, or one made from probes."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, group_of, labels_of, name_of, namespace_of
from hookrace.install import toy
from hookrace.install.plan import placeholders_for
from hookrace.install.probes import API_SERVER, GENERATED_NAME, PLAIN, Probe, ProbePlan, creation_probes, renamed_probe
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import is_workload, template_of
from hookrace.manifests.reading.required_kinds import defined_kinds
from hookrace.manifests.renaming import Renaming

_WORKLOAD_NAME = "workload"
_WORKLOAD_LABEL = "hookrace.dev/workload"
_KEPT_NAME_LENGTH = 52  # a generated pod name keeps at least this much of its owner's name
_FIELDS_THAT_KEEP_A_PROBE_POD_IDLE = ("nodeSelector", "terminationGracePeriodSeconds")


@dataclass(frozen=True)
class Pods:
    """The pods of one of the workload's controllers."""

    owner: Object
    aimed_at: Sequence[str]  # the keys of the webhooks that match these pods

    @property
    def start_at_once(self) -> bool:
        """True if creating the owner creates pods, without a schedule or a further step."""
        is_held_back = dig(self.owner, "spec", "suspend") or dig(self.owner, "spec", "paused")
        return self.owner["kind"] != "CronJob" and not is_held_back and dig(self.owner, "spec", "replicas") != 0

    def include(self, pod: Object) -> bool:
        """Return True if the pod belongs to the owner, judging by its namespace, name and labels."""
        is_named_after_owner = name_of(pod).startswith(name_of(self.owner)[:_KEPT_NAME_LENGTH])
        has_template_labels = labels_of(template_of(self.owner)).items() <= labels_of(pod).items()
        return namespace_of(pod) == namespace_of(self.owner) and is_named_after_owner and has_template_labels


@dataclass(frozen=True)
class Workload:
    """What a scenario writes beside the install, so that the webhooks have requests to admit."""

    setup: Sequence[Object] = ()  # namespaces and CRDs, which are not under test
    writes: Sequence[Probe] = ()  # these are really written, and are no dry runs
    pods: Sequence[Pods] = ()
    proofs: Sequence[Probe] = ()  # dry runs that reach the webhooks which the workload depends on
    substitutions: Sequence[str] = ()
    notes: Sequence[str] = ()


def plan_workload(
    manifest: Manifest, on_cluster: Sequence[Object], probes: ProbePlan, given: Sequence[Document]
) -> Workload:
    """Return the workload of the `given` documents, or, if there are none, one that every webhook matches.

    `on_cluster` is all that the install and its probes put on the cluster.
    """
    covering_probes = _one_probe_for_each_webhook(manifest, probes)
    if given:
        documents = [_in_a_matched_namespace(document, manifest, probes) for document in given]
        workload = _workload_of(documents, manifest, on_cluster)
        notes = []
    else:
        workload = _workload_from_probes(covering_probes, manifest, on_cluster)
        notes = _notes_on_generated_workload(covering_probes)
    reached = {key for probe in workload.writes for key in probe.aimed_at}
    reached |= {key for pods in workload.pods for key in pods.aimed_at}
    if missed := dict.fromkeys(webhook.name for webhook in manifest.webhooks if webhook.key not in reached):
        notes.append(f"Nothing in the workload goes through {', '.join(missed)}, so the verdicts say nothing of that.")
    return replace(workload, proofs=workload.proofs if given and reached else covering_probes, notes=notes)


def renamed_workload(workload: Workload, renaming: Renaming) -> Workload:
    """Return the workload under the names that it has on a shared cluster."""
    return replace(
        workload,
        setup=[renaming.obj(obj) for obj in workload.setup],
        writes=[renamed_probe(probe, renaming) for probe in workload.writes],
        proofs=[renamed_probe(probe, renaming) for probe in workload.proofs],
        pods=[replace(pods, owner=renaming.obj(pods.owner)) for pods in workload.pods],
    )


def _workload_from_probes(probes: Sequence[Probe], manifest: Manifest, on_cluster: Sequence[Object]) -> Workload:
    """A probe that creates a pod becomes a Deployment. The object of any other probe is really written."""
    pod_probes = [probe for probe in probes if _can_become_a_deployment(probe)]
    deployments = [_deployment_of(probe.obj, index) for index, probe in enumerate(pod_probes)]
    workload = _workload_of(deployments, manifest, on_cluster)
    other_writes = [_with_the_workloads_name(probe) for probe in probes if not _can_become_a_deployment(probe)]
    return replace(workload, writes=[*workload.writes, *other_writes])


def _workload_of(documents: Sequence[Document], manifest: Manifest, on_cluster: Sequence[Object]) -> Workload:
    """Return the workload that writes the documents, together with placeholders for what they need and lack."""
    existing = [Document(obj, "", 0) for obj in on_cluster]
    known = {document.ref: document for document in (*existing, *documents)}
    controllers = [document for document in documents if is_workload(document.obj)]
    needed = placeholders_for(
        Manifest(list(known.values()), manifest.webhooks), [controller.obj for controller in controllers]
    )
    # A placeholder for a namespace that is there already would take that namespace's labels off.
    placeholders = [Document(obj, "", 0) for obj in needed.objects if ObjectRef.of(obj) not in known]

    everything = Manifest([*known.values(), *placeholders], manifest.webhooks, manifest.namespace)
    used_namespaces = {namespace_of(document.obj) for document in documents}
    to_write = [document for document in (*placeholders, *documents) if not _is_setup(document, used_namespaces)]
    probes = creation_probes(everything, [*to_write, *(_pod_of_controller(controller) for controller in controllers)])
    writes, pod_probes = probes[: len(to_write)], probes[len(to_write) :]
    return Workload(
        setup=[document.obj for document in (*documents, *placeholders) if _is_setup(document, used_namespaces)],
        writes=writes,
        pods=[Pods(controller.obj, probe.aimed_at) for controller, probe in zip(controllers, pod_probes, strict=True)],
        proofs=[probe for probe in probes if probe.aimed_at],
        substitutions=needed.substitutions,
    )


def _one_probe_for_each_webhook(manifest: Manifest, probes: ProbePlan) -> list[Probe]:
    """Choose few generated probes that reach all the webhooks. Creations of ordinary objects are preferred."""
    generated = [probe for probe in probes.probes if not probe.given and probe.caller != API_SERVER]
    chosen: list[Probe] = []
    for webhook in manifest.webhooks or manifest.conversions:
        candidates = [probe for probe in generated if webhook.key in probe.aimed_at]
        if candidates and not any(webhook.key in probe.aimed_at for probe in chosen):
            chosen.append(min(candidates, key=lambda probe: (probe.audience == "system", not probe.is_creation)))
    return chosen


def _can_become_a_deployment(probe: Probe) -> bool:
    """A pod whose name a matchCondition dictates cannot come from a Deployment."""
    return probe.is_creation and probe.obj["kind"] == "Pod" and name_of(probe.obj).startswith(GENERATED_NAME)


def _deployment_of(pod: Object, index: int) -> Document:
    """Return a Deployment whose pods the same webhooks match, and which really run."""
    name = f"{_WORKLOAD_NAME}-{index + 1}" if index else _WORKLOAD_NAME
    pod_spec = deepcopy(pod["spec"])
    for field in _FIELDS_THAT_KEEP_A_PROBE_POD_IDLE:
        pod_spec.pop(field, None)
    pod_spec["containers"][0] |= toy.restricted(toy.container("app", "tolerant"))
    pod_labels = {"app": name, **labels_of(pod), _WORKLOAD_LABEL: name}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace_of(pod)},
        "spec": {
            "selector": {"matchLabels": {_WORKLOAD_LABEL: name}},
            "template": {"metadata": {"labels": pod_labels, "annotations": annotations_of(pod)}, "spec": pod_spec},
        },
    }
    return Document(deployment, "", 0)


def _with_the_workloads_name(probe: Probe) -> Probe:
    """Rename the probe's object, so that writing it does not make the probe's own dry run fail with AlreadyExists."""
    forms = deepcopy([probe.obj, *probe.alternatives])
    for form in forms:
        if form["kind"] != "CustomResourceDefinition":
            form["metadata"]["name"] = name_of(form).replace(GENERATED_NAME, _WORKLOAD_NAME)
    return replace(probe, obj=forms[0], alternatives=forms[1:])


def _in_a_matched_namespace(document: Document, manifest: Manifest, probes: ProbePlan) -> Document:
    """Put an object that names no namespace into one that the webhooks' namespaceSelectors match."""
    obj = deepcopy(document.obj)
    kind = defined_kinds(manifest).get((group_of(obj), obj["kind"]))
    if kind and not kind.namespaced:
        obj["metadata"].pop("namespace", None)
    elif namespace_of(obj) == PLAIN or (kind and not namespace_of(obj)):
        ordinary_probes = [probe for probe in probes.probes if probe.audience != "system" and not probe.given]
        namespaces = [namespace_of(probe.obj) for probe in ordinary_probes if namespace_of(probe.obj)]
        obj["metadata"]["namespace"] = namespaces[0] if namespaces else PLAIN
    return replace(document, obj=obj)


def _is_setup(document: Document, used_namespaces: Collection[str]) -> bool:
    """Return True for a Namespace that the workload runs in, and for a CRD that hookrace supplies."""
    if document.obj["kind"] == "Namespace":
        return name_of(document.obj) in used_namespaces
    return document.obj["kind"] == "CustomResourceDefinition" and not document.file


def _pod_of_controller(controller: Document) -> Document:
    template = template_of(controller.obj)
    metadata = {
        "name": f"{name_of(controller.obj)}-probe",
        "namespace": namespace_of(controller.obj),
        "labels": labels_of(template),
        "annotations": annotations_of(template),
    }
    return replace(controller, obj={"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def _notes_on_generated_workload(probes: Sequence[Probe]) -> list[str]:
    if not probes:
        return []
    kinds = dict.fromkeys("Deployment" if _can_become_a_deployment(probe) else probe.obj["kind"] for probe in probes)
    return [f"The workload is made from the probes: {', '.join(kinds)}. To use your own, pass --workload."]
