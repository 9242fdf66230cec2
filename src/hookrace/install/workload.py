"""What is deployed beside a user's install: their own objects, or ones made from the probes."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from hookrace.core.kube import Object, annotations_of, dig, group_of, labels_of, name_of, namespace_of
from hookrace.install import toy
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.prerequisites import prerequisites
from hookrace.install.probes import Probe, ProbePlan
from hookrace.install.probes.callers import API_SERVER
from hookrace.install.probes.probe_builder import GENERATED_NAME, Maker
from hookrace.install.probes.probe_namespaces import PLAIN
from hookrace.install.probes.targets import Targets
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import is_workload, template_of
from hookrace.manifests.reading.required_kinds import defined_kinds

_NAME = "workload"
_SHORTEST_PREFIX = 52  # a generated name keeps at least this much of its owner's
_LABEL = "hookrace.dev/workload"


@dataclass(frozen=True)
class Pods:
    """Those of one of the workload's objects."""

    owner: Object
    aimed_at: Sequence[str]

    @property
    def start_at_once(self) -> bool:
        held = dig(self.owner, "spec", "suspend") or dig(self.owner, "spec", "paused")
        return self.owner["kind"] != "CronJob" and not held and dig(self.owner, "spec", "replicas") != 0

    def include(self, pod: Object) -> bool:
        is_named_after = name_of(pod).startswith(name_of(self.owner)[:_SHORTEST_PREFIX])
        has_the_labels = labels_of(template_of(self.owner)).items() <= labels_of(pod).items()
        return namespace_of(pod) == namespace_of(self.owner) and is_named_after and has_the_labels


@dataclass(frozen=True)
class Workload:
    setup: Sequence[Object] = ()  # namespaces and CRDs, which are not under test
    writes: Sequence[Probe] = ()  # these are really written
    pods: Sequence[Pods] = ()
    proofs: Sequence[Probe] = ()  # dry runs that reach the webhooks which it depends on
    substitutions: Sequence[str] = ()
    notes: Sequence[str] = field(default_factory=tuple)


def plan_workload(
    manifest: Manifest, present: Sequence[Object], plan: ProbePlan, given: Sequence[Document]
) -> Workload:
    """`present` is all that the install and its probes put on the cluster."""
    covering = _one_for_each_webhook(manifest, plan)
    with_pods = [] if given else [each for each in covering if _can_be_a_deployment(each)]
    if given:
        documents = [_placed(each, manifest, plan) for each in given]
    else:
        documents = [_deployment(each.obj, number) for number, each in enumerate(with_pods)]
    draft = Draft(Manifest([*(Document(each, "", 0) for each in present), *documents], manifest.webhooks), {})
    controllers = [each.obj for each in documents if is_workload(each.obj)]
    needed = [Document(each, "", 0) for each in prerequisites(draft, controllers, [])]
    known = {each.ref for each in draft.manifest.documents}
    needed = [each for each in needed if each.ref not in known]  # a bare namespace would take the labels off ours
    setup = [each for each in [*documents, *needed] if _is_setup(each, documents)]
    everything = Manifest([*draft.manifest.documents, *needed], manifest.webhooks, manifest.namespace)
    maker = Maker(everything, Targets(everything, []))

    writes = [maker.given(each)[0] for each in [*needed, *documents] if each not in setup]
    pods = [maker.given(_a_pod_of(each))[0] for each in documents if is_workload(each.obj)]
    if not given:
        writes += [_under_its_own_name(each) for each in covering if each not in with_pods]
    reached = {key for each in [*writes, *pods] for key in each.aimed_at}
    proofs = [each for each in [*writes, *pods] if each.aimed_at] if given and reached else covering
    return Workload(
        setup=[each.obj for each in setup],
        writes=writes,
        pods=[Pods(controller, pod.aimed_at) for pod, controller in zip(pods, controllers, strict=True)],
        proofs=proofs,
        substitutions=draft.substitutions,
        notes=_notes(manifest, reached, [] if given else covering),
    )


def _one_for_each_webhook(manifest: Manifest, plan: ProbePlan) -> list[Probe]:
    chosen: list[Probe] = []
    made = [each for each in plan.probes if not each.given and each.caller != API_SERVER]
    for webhook in manifest.webhooks or manifest.conversions:
        aimed = [each for each in made if webhook.key in each.aimed_at]
        if aimed and not any(webhook.key in each.aimed_at for each in chosen):
            chosen.append(min(aimed, key=lambda each: (each.audience == "system", not each.is_creation)))
    return chosen


def _can_be_a_deployment(probe: Probe) -> bool:
    """Not if a matchCondition has dictated the pod's name."""
    return probe.is_creation and probe.obj["kind"] == "Pod" and name_of(probe.obj).startswith(GENERATED_NAME)


def _deployment(pod: Object, number: int) -> Document:
    name = f"{_NAME}-{number + 1}" if number else _NAME
    keep_it_from_running = ("nodeSelector", "terminationGracePeriodSeconds")
    spec = {key: deepcopy(each) for key, each in pod["spec"].items() if key not in keep_it_from_running}
    spec["containers"][0] |= toy.restricted(toy.container("app", "tolerant"))
    metadata = {"labels": {"app": name, **labels_of(pod), _LABEL: name}, "annotations": annotations_of(pod)}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace_of(pod)},
        "spec": {"selector": {"matchLabels": {_LABEL: name}}, "template": {"metadata": metadata, "spec": spec}},
    }
    return Document(deployment, "", 0)


def _under_its_own_name(probe: Probe) -> Probe:
    """So that the real object never meets the probe's dry run."""
    forms = deepcopy([probe.obj, *probe.alternatives])
    for form in forms:
        if form["kind"] != "CustomResourceDefinition":
            form["metadata"]["name"] = name_of(form).replace(GENERATED_NAME, _NAME)
    return replace(probe, obj=forms[0], alternatives=forms[1:])


def _placed(document: Document, manifest: Manifest, plan: ProbePlan) -> Document:
    """An object that names no namespace goes to one in which the webhooks take its kind."""
    obj = deepcopy(document.obj)
    kind = defined_kinds(manifest).get((group_of(obj), obj["kind"]))
    if kind and not kind.namespaced:
        obj["metadata"].pop("namespace", None)
    elif namespace_of(obj) == PLAIN or (kind and not namespace_of(obj)):
        homes = [namespace_of(each.obj) for each in plan.probes if each.audience != "system" and not each.given]
        obj["metadata"]["namespace"] = next(filter(None, homes), PLAIN)
    return replace(document, obj=obj)


def _is_setup(document: Document, workload: Sequence[Document]) -> bool:
    if document.obj["kind"] == "Namespace":
        return any(namespace_of(each.obj) == name_of(document.obj) for each in workload)
    return document.obj["kind"] == "CustomResourceDefinition" and not document.file


def _a_pod_of(controller: Document) -> Document:
    template = template_of(controller.obj)
    metadata = {
        "name": f"{name_of(controller.obj)}-probe",
        "namespace": namespace_of(controller.obj),
        "labels": labels_of(template),
        "annotations": annotations_of(template),
    }
    return replace(controller, obj={"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]})


def _notes(manifest: Manifest, reached: set[str], made: Sequence[Probe]) -> list[str]:
    notes = []
    if kinds := ["Deployment" if _can_be_a_deployment(each) else each.obj["kind"] for each in made]:
        listed = ", ".join(dict.fromkeys(kinds))
        notes.append(f"The workload is made from the probes: {listed}. To use your own, pass --workload.")
    if missed := ", ".join(dict.fromkeys(each.name for each in manifest.webhooks if each.key not in reached)):
        notes.append(f"Nothing in the workload goes through {missed}, so the verdicts say nothing of that.")
    return notes
