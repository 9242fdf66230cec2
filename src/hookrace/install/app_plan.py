"""Plans the test app that a scenario deploys beside the user's install.

The test app consists of the --workload objects. Without that flag, it is generated from the probes (the dry-run
requests that exercise the webhooks).
"""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from hookrace.core.kube import Object, ObjectRef, annotations_of, dig, group_of, labels_of, name_of, namespace_of
from hookrace.install import toy
from hookrace.install.plan import placeholders_for
from hookrace.install.probes import (
    CONTROL_PLANE_USERS,
    GENERATED_NAME,
    PLAIN_NAMESPACE,
    Probe,
    ProbePlan,
    creation_probes,
    renamed_probe,
)
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import is_workload, template_of
from hookrace.manifests.reading.required_kinds import defined_kinds
from hookrace.manifests.renaming import Renaming

_WORKLOAD_NAME = "workload"
_WORKLOAD_LABEL = "hookrace.dev/workload"
_POD_NAME_PREFIX_LENGTH = 52  # a generated pod name keeps at least this many characters of its owner's name
_FIELDS_THAT_KEEP_A_PROBE_POD_IDLE = ("nodeSelector", "terminationGracePeriodSeconds")


@dataclass(frozen=True)
class AppPods:
    """The pods of one workload, such as a Deployment, of the test app."""

    workload: Object
    target_webhook_keys: Sequence[str]  # the keys of the webhooks that match these pods

    @property
    def start_at_once(self) -> bool:
        """True if the owner creates pods immediately: it is not a CronJob, suspended, paused or scaled to zero."""
        is_held_back = dig(self.workload, "spec", "suspend") or dig(self.workload, "spec", "paused")
        return self.workload["kind"] != "CronJob" and not is_held_back and dig(self.workload, "spec", "replicas") != 0

    def includes(self, pod: Object) -> bool:
        """Return True if the pod belongs to the owner, judging by its namespace, name and labels."""
        is_named_after_owner = name_of(pod).startswith(name_of(self.workload)[:_POD_NAME_PREFIX_LENGTH])
        has_template_labels = labels_of(template_of(self.workload)).items() <= labels_of(pod).items()
        return namespace_of(pod) == namespace_of(self.workload) and is_named_after_owner and has_template_labels


@dataclass(frozen=True)
class AppPlan:
    """The test app: the objects that a scenario creates beside the install, so that the webhooks receive requests."""

    setup_objects: Sequence[Object] = ()  # namespaces and CRDs, which are not under test
    writes: Sequence[Probe] = ()  # requests that are sent for real, and not as dry runs
    pods: Sequence[AppPods] = ()
    dry_run_probes: Sequence[Probe] = ()  # dry-run requests that reach the webhooks that the test app depends on
    substitutions: Sequence[str] = ()  # for the user: the placeholder objects that hookrace supplies
    notes: Sequence[str] = ()


def plan_test_app(
    manifest: Manifest, cluster_objects: Sequence[Object], probes: ProbePlan, given: Sequence[Document]
) -> AppPlan:
    """Return the test app made of the `given` documents. Without any, generate one that reaches every webhook.

    `cluster_objects` is every object that the install and its probes create on the cluster.
    """
    covering_probes = _one_probe_for_each_webhook(manifest, probes)
    if given:
        documents = [_in_a_matched_namespace(document, manifest, probes) for document in given]
        workload = _workload_of(documents, manifest, cluster_objects)
        notes = []
    else:
        workload = _workload_from_probes(covering_probes, manifest, cluster_objects)
        notes = _notes_on_generated_workload(covering_probes)
    reached = {key for probe in workload.writes for key in probe.target_webhook_keys}
    reached |= {key for pods in workload.pods for key in pods.target_webhook_keys}
    if missed := dict.fromkeys(webhook.name for webhook in manifest.webhooks if webhook.key not in reached):
        notes.append(
            f"No request of the test app goes through {', '.join(missed)}, so the verdicts do not cover those webhooks."
        )
    return replace(
        workload, dry_run_probes=workload.dry_run_probes if given and reached else covering_probes, notes=notes
    )


def renamed_test_app(workload: AppPlan, renaming: Renaming) -> AppPlan:
    """Return the test app with the prefixed names that it has on a shared cluster."""
    return replace(
        workload,
        setup_objects=[renaming.rename_object(obj) for obj in workload.setup_objects],
        writes=[renamed_probe(probe, renaming) for probe in workload.writes],
        dry_run_probes=[renamed_probe(probe, renaming) for probe in workload.dry_run_probes],
        pods=[replace(pods, workload=renaming.rename_object(pods.workload)) for pods in workload.pods],
    )


def _workload_from_probes(probes: Sequence[Probe], manifest: Manifest, cluster_objects: Sequence[Object]) -> AppPlan:
    """Build a test app from probes. A Pod probe becomes a Deployment, and any other probe is sent for real."""
    pod_probes = [probe for probe in probes if _can_become_a_deployment(probe)]
    deployments = [_deployment_of(probe.obj, index) for index, probe in enumerate(pod_probes)]
    workload = _workload_of(deployments, manifest, cluster_objects)
    other_writes = [_renamed_for_test_app(probe) for probe in probes if not _can_become_a_deployment(probe)]
    return replace(workload, writes=[*workload.writes, *other_writes])


def _workload_of(documents: Sequence[Document], manifest: Manifest, cluster_objects: Sequence[Object]) -> AppPlan:
    """Return the test app that creates the documents, with placeholders for the missing objects that they need."""
    existing = [Document(obj, "", 0) for obj in cluster_objects]
    known = {document.ref: document for document in (*existing, *documents)}
    controllers = [document for document in documents if is_workload(document.obj)]
    needed = placeholders_for(
        Manifest(list(known.values()), manifest.webhooks), [controller.obj for controller in controllers]
    )
    # Skip objects that already exist: applying a placeholder Namespace would remove the existing Namespace's labels.
    placeholders = [Document(obj, "", 0) for obj in needed.objects if ObjectRef.of(obj) not in known]

    combined_manifest = Manifest([*known.values(), *placeholders], manifest.webhooks, manifest.namespace)
    used_namespaces = {namespace_of(document.obj) for document in documents}
    to_write = [document for document in (*placeholders, *documents) if not _is_setup(document, used_namespaces)]
    probes = creation_probes(
        combined_manifest, [*to_write, *(_pod_of_controller(controller) for controller in controllers)]
    )
    writes, pod_probes = probes[: len(to_write)], probes[len(to_write) :]
    return AppPlan(
        setup_objects=[
            document.obj for document in (*documents, *placeholders) if _is_setup(document, used_namespaces)
        ],
        writes=writes,
        pods=[
            AppPods(controller.obj, probe.target_webhook_keys)
            for controller, probe in zip(controllers, pod_probes, strict=True)
        ],
        dry_run_probes=[probe for probe in probes if probe.target_webhook_keys],
        substitutions=needed.substitutions,
    )


def _one_probe_for_each_webhook(manifest: Manifest, probes: ProbePlan) -> list[Probe]:
    """Choose a small set of generated probes that reaches every webhook, preferring CREATEs of non-system objects."""
    generated = [
        probe
        for probe in probes.probes
        if not probe.is_from_user and probe.impersonated_user not in CONTROL_PLANE_USERS
    ]
    chosen: list[Probe] = []
    for webhook in manifest.webhooks or manifest.conversion_webhooks:
        candidates = [probe for probe in generated if webhook.key in probe.target_webhook_keys]
        if candidates and not any(webhook.key in probe.target_webhook_keys for probe in chosen):
            chosen.append(min(candidates, key=lambda probe: (probe.audience == "system", not probe.is_creation)))
    return chosen


def _can_become_a_deployment(probe: Probe) -> bool:
    """Return True for a Pod CREATE, unless a matchCondition requires a pod name that a Deployment cannot produce."""
    return probe.is_creation and probe.obj["kind"] == "Pod" and name_of(probe.obj).startswith(GENERATED_NAME)


def _deployment_of(pod: Object, index: int) -> Document:
    """Return a Deployment whose pods match the same webhooks as the probe's pod, but are scheduled and run."""
    name = f"{_WORKLOAD_NAME}-{index + 1}" if index else _WORKLOAD_NAME
    pod_spec = deepcopy(pod["spec"])
    for field in _FIELDS_THAT_KEEP_A_PROBE_POD_IDLE:
        pod_spec.pop(field, None)
    pod_spec["containers"][0] |= toy.with_restricted_settings(toy.container("app", "tolerant"))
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


def _renamed_for_test_app(probe: Probe) -> Probe:
    """Rename the probe's object. Otherwise, creating it would make the probe's dry run fail with AlreadyExists."""
    candidates = deepcopy([probe.obj, *probe.alternative_objects])
    for candidate in candidates:
        if candidate["kind"] != "CustomResourceDefinition":
            candidate["metadata"]["name"] = name_of(candidate).replace(GENERATED_NAME, _WORKLOAD_NAME)
    return replace(probe, obj=candidates[0], alternative_objects=candidates[1:])


def _in_a_matched_namespace(document: Document, manifest: Manifest, probes: ProbePlan) -> Document:
    """Put an object without a namespace into a namespace that the webhooks' namespaceSelectors match."""
    obj = deepcopy(document.obj)
    kind = defined_kinds(manifest).get((group_of(obj), obj["kind"]))
    if kind and not kind.namespaced:
        obj["metadata"].pop("namespace", None)
    elif namespace_of(obj) == PLAIN_NAMESPACE or (kind and not namespace_of(obj)):
        ordinary_probes = [probe for probe in probes.probes if probe.audience != "system" and not probe.is_from_user]
        namespaces = [namespace_of(probe.obj) for probe in ordinary_probes if namespace_of(probe.obj)]
        obj["metadata"]["namespace"] = namespaces[0] if namespaces else PLAIN_NAMESPACE
    return replace(document, obj=obj)


def _is_setup(document: Document, used_namespaces: Collection[str]) -> bool:
    """Return True for a Namespace that the test app runs in, and for a CRD that hookrace supplies."""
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
    return [
        f"The test app is generated from hookrace's test requests: {', '.join(kinds)}. To use your own app, pass "
        "--workload."
    ]
