"""Finds objects, and keys of Secrets or ConfigMaps, that pods and Certificates refer to but that will not exist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hookrace.core.kube import Object, ObjectRef, dig, name_of
from hookrace.install.plan.certificates.certificate_plan import CertificatePlan
from hookrace.install.plan.certificates.secret_contents import STANDARD_KEYS
from hookrace.install.plan.missing.pod_scheduling import missing_nodes, missing_probe_ports, missing_scheduler
from hookrace.install.plan.missing.required_objects import (
    is_created_by_kubernetes,
    required_object,
    requirements_of,
    secret_filled_by,
    secret_ref,
)
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.model import MissingObject
from hookrace.install.plan.similar_names import differ_by_a_typo, kind_and_name, nearest_name, nearest_object
from hookrace.install.plan.workloads import is_switched_off, workloads_in
from hookrace.manifests.generated_objects import DATA_KINDS
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import Reference

_NEVER_STARTS = "its pods never start"
_IN_KUBE_SYSTEM = {  # Objects that a typical cluster already has in kube-system.
    "ServiceAccount": ("kube-proxy", "coredns"),
    "ConfigMap": ("extension-apiserver-authentication", "kube-proxy", "coredns", "kubeadm-config", "kubelet-config"),
}


def missing_for_pods(writers: RuntimeWriters, certificate_plans: Sequence[CertificatePlan]) -> Iterator[MissingObject]:
    manifest, available = writers.programs.manifest, _AvailableObjects(writers, certificate_plans)
    for workload in workloads_in(manifest):
        is_a_test_hook = bool(workload.hooks) and all(hook.startswith("test") for hook in workload.hooks)
        if is_a_test_hook or is_switched_off(workload.obj):
            continue
        for requirement in requirements_of(workload.obj):
            yield from available.missing(workload, requirement)
        yield from missing_probe_ports(workload)
        yield from missing_nodes(workload)
        yield from missing_scheduler(manifest, workload)
    for certificate in manifest.of_kind("Certificate"):
        for requirement in requirements_of(certificate.obj):
            for missing in available.missing(certificate, requirement):
                yield replace(missing, effect="the Certificate is never issued")


@dataclass(frozen=True)
class _AvailableObjects:
    """The objects that will exist after the install: from the manifests, from cert-manager, or from a program."""

    writers: RuntimeWriters
    certificate_plans: Sequence[CertificatePlan]

    def missing(self, dependent: Document, requirement: Reference) -> Iterator[MissingObject]:
        """Yield the required object if it will not exist, or each required key that it will lack."""
        wanted = required_object(dependent.obj, requirement)
        ref = ObjectRef.of(wanted)
        if self._needs_no_report(ref) or _is_provided_by_deploy_tool(dependent, ref):
            return
        if self.writers.is_created_from_custom_object(wanted):
            return
        if certificate := self._certificates_by_secret.get(ref):
            if not certificate["spec"].keys() & {"keystores", "additionalOutputFormats"}:
                yield from _missing_keys(dependent, requirement, ref, STANDARD_KEYS)
        elif document_in_input := self._manifest.find(ref.kind, ref.name, ref.namespace, ref.group):
            keys = [
                key for field in ("data", "stringData", "binaryData") for key in document_in_input.obj.get(field, {})
            ]
            if not set(requirement.keys) <= set(keys) and not self._is_filled_later(document_in_input.obj):
                yield from _missing_keys(dependent, requirement, ref, keys)
        elif not self.writers.may_create(wanted) or self._is_misspelt(ref):
            yield MissingObject(kind_and_name(ref), dependent, requirement.field, _NEVER_STARTS, self._nearest(ref))

    @property
    def _manifest(self) -> Manifest:
        return self.writers.programs.manifest

    def _needs_no_report(self, ref: ObjectRef) -> bool:
        is_in_kube_system = ref.namespace == "kube-system" and ref.name in _IN_KUBE_SYSTEM.get(ref.kind, ())
        is_provided = is_in_kube_system or is_created_by_kubernetes(ref) or ref in self._claims_of_stateful_sets
        return is_provided or ref in self._secrets_accounted_for

    def _is_filled_later(self, obj: Object) -> bool:
        is_a_token = obj.get("type") == "kubernetes.io/service-account-token"
        return is_a_token or ObjectRef.of(obj) in self._generated_secrets or self.writers.may_update(obj)

    def _is_misspelt(self, ref: ObjectRef) -> bool:
        """Return True if the install has a similarly named object that no pod uses, which suggests a typo in `ref`."""
        return any(
            (other.kind, other.namespace) == (ref.kind, ref.namespace) and differ_by_a_typo(other.name, ref.name)
            for other in self._unused_data_objects
        )

    def _nearest(self, ref: ObjectRef) -> str:
        for issued in self._certificates_by_secret:
            if ref.kind == "Secret" and differ_by_a_typo(issued.name, ref.name):
                return kind_and_name(issued)
        return nearest_object(self._manifest, ref)

    @cached_property
    def _certificates_by_secret(self) -> dict[ObjectRef, Object]:
        return {
            secret_filled_by(certificate): certificate for certificate in self.writers.programs.issuers.certificates
        }

    @cached_property
    def _secrets_accounted_for(self) -> set[ObjectRef]:
        """Return the Secrets that must not be reported as missing.

        kube-webhook-certgen and OLM create their own Secrets. A Secret whose certificate source is "missing" is already
        reported as `wrong-certificate`.
        """
        secrets = {ObjectRef.of(certgen.secret) for certgen in self.writers.programs.certgens.values()}
        for certificate in self.certificate_plans:
            if certificate.supply.source == "missing" or not certificate.serving_port.workload.is_in_the_files:
                secrets.add(secret_ref(certificate.serving_port.namespace, certificate.supply.secret_name))
        return secrets

    @cached_property
    def _generated_secrets(self) -> set[ObjectRef]:
        return {
            secret_ref(certificate.serving_port.namespace, certificate.supply.secret_name)
            for certificate in self.certificate_plans
            if certificate.supply.source != "static"
        }

    @cached_property
    def _unused_data_objects(self) -> set[ObjectRef]:
        unused = {document.ref for document in self._manifest.of_kind(*DATA_KINDS)} | set(self._certificates_by_secret)
        for workload in workloads_in(self._manifest):
            for requirement in requirements_of(workload.obj):
                unused.discard(ObjectRef.of(required_object(workload.obj, requirement)))
        return unused

    @cached_property
    def _claims_of_stateful_sets(self) -> set[ObjectRef]:
        """Return the PersistentVolumeClaim names that the StatefulSets' volumeClaimTemplates provide.

        These are the claims of each first replica, and the templates' own names, because a template overrides a volume
        of the same name.
        """
        claims = set()
        for stateful_set in self._manifest.of_kind("StatefulSet"):
            for template in dig(stateful_set.obj, "spec", "volumeClaimTemplates", default=[]):
                for name in (name_of(template), f"{name_of(template)}-{stateful_set.ref.name}-0"):
                    claims.add(ObjectRef("", "PersistentVolumeClaim", stateful_set.ref.namespace, name))
        return claims


def _is_provided_by_deploy_tool(workload: Document, ref: ObjectRef) -> bool:
    """Return True for the Secret in a certificate volume that the deploy tool adds to the workload, as OLM does."""
    added_volume = workload.origin.deploy_tool.certificate_volume
    if not added_volume:
        return False
    volumes = dig(workload.obj, "spec", "template", "spec", "volumes", default=[])
    secrets = [dig(volume, "secret", "secretName") for volume in volumes if volume.get("name") == added_volume]
    return ref.name in secrets


def _missing_keys(
    dependent: Document, requirement: Reference, ref: ObjectRef, present: Sequence[str]
) -> Iterator[MissingObject]:
    for key in requirement.keys:
        if key not in present:
            title, nearest = f"key {key} of {kind_and_name(ref)}", nearest_name(key, present)
            yield MissingObject(title, dependent, requirement.field, _NEVER_STARTS, nearest, frozenset([dependent.ref]))
