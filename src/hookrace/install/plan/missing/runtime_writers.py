"""Says which parts of an install may write a Secret, a ConfigMap or a caBundle at run time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hookrace.core.kube import Object, ObjectRef, name_of, namespace_of
from hookrace.install.plan.certificates.cert_manager_objects import CERT_MANAGER_GROUP
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.workloads import ContainerRef, is_switched_off, workloads_in
from hookrace.manifests.generated_objects import DATA_KINDS, objects_generated_by
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import Reference, containers_of, pod_spec_of, references
from hookrace.manifests.rbac import AccountPermissions


class _Program(NamedTuple):
    """A container that starts with the install."""

    account: AccountPermissions
    namespace: str
    needs: Sequence[Reference]  # The objects that must exist before the container can start.
    runs_real_program: bool  # True if the real program runs, and False if a stand-in replaces it.

    def is_blocked_by(self, obj: Object, *, exists: bool) -> bool:
        """Return True if the container cannot start until `obj` is written, and so cannot write `obj` itself.

        An object that already `exists` blocks the container only if the container requires specific keys from it.
        """
        if self.namespace != namespace_of(obj):
            return False
        needs = [needed for needed in self.needs if (needed.kind, needed.name) == (obj["kind"], name_of(obj))]
        return any(needed.keys or not exists for needed in needs)


@dataclass(frozen=True)
class RuntimeWriters:
    """What may write objects at run time: the install's programs (as RBAC allows) and controllers of custom objects."""

    programs: InstallPrograms

    def may_create(self, obj: Object) -> bool:
        return bool(self._creators(obj))

    def may_update(self, obj: Object) -> bool:
        return any(
            program.account.allows(obj, "update", "patch") and not program.is_blocked_by(obj, exists=True)
            for program in self._programs
        )

    def only_real_programs_create(self, obj: Object) -> bool:
        """Return True if every program that may create the object runs for real.

        A placeholder would conflict with them.
        """
        creators = self._creators(obj)
        return bool(creators) and all(program.runs_real_program for program in creators)

    def is_created_from_custom_object(self, obj: Object) -> bool:
        """Return True if a custom object, such as an ExternalSecret or a SealedSecret, generates this object."""
        return any(
            ObjectRef("", obj["kind"], namespace, name_of(obj)) in self._outputs
            for namespace in ("", namespace_of(obj))
        )

    def _creators(self, obj: Object) -> list[_Program]:
        if obj["kind"] not in DATA_KINDS:
            return []
        return [
            program
            for program in self._programs
            if program.account.allows(obj, "create") and not program.is_blocked_by(obj, exists=False)
        ]

    @cached_property
    def _programs(self) -> list[_Program]:
        programs: list[_Program] = []
        for workload in workloads_in(self.programs.manifest):
            if workload.is_in_first_install and workload.ref.kind != "CronJob" and not is_switched_off(workload.obj):
                programs += self._programs_of(workload)
        return programs

    def _programs_of(self, workload: Document) -> Iterator[_Program]:
        programs, pod = self.programs, pod_spec_of(workload.obj)
        account, init_containers = AccountPermissions.of(programs.manifest, workload.obj), pod.get("initContainers", [])
        for position, container in enumerate(containers_of(pod)):
            ref = ContainerRef(workload.ref, container["name"])
            # What kube-webhook-certgen writes is known from its flags, so RBAC is not consulted.
            if ref in programs.certgens:
                continue
            # Ignore later containers: an init container starts even if their environment cannot be resolved yet.
            # Their volumes still count, because the kubelet mounts them all before it starts any container.
            all_mounts = [{"volumeMounts": other.get("volumeMounts", [])} for other in containers_of(pod)]
            pod_so_far = pod | {"initContainers": init_containers[:position], "containers": [container, *all_mounts]}
            runs_real_program = programs.runs_real_image(container) or ref in programs.kubectl_arguments
            yield _Program(account, workload.ref.namespace, list(references(pod_so_far)), runs_real_program)

    @cached_property
    def _outputs(self) -> set[ObjectRef]:
        documents = [
            document for document in self.programs.manifest.documents if document.ref.group != CERT_MANAGER_GROUP
        ]
        return {ref for document in documents for ref in objects_generated_by(document.obj)}
