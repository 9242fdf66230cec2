"""Which part of the input may write a Secret, a ConfigMap or a caBundle at run time."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hookrace.core.kube import Object, dig, group_of, name_of, namespace_of
from hookrace.install.plan.cert_manager_validation import GROUP
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import ContainerRef
from hookrace.manifests.kinds import BUILT_IN_GROUPS
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import Reference, containers_of, is_workload, pod_of, references
from hookrace.manifests.rbac import Account

DATA_KINDS = ("Secret", "ConfigMap")
# The fields under which custom objects name what their controller writes.
_OUTPUT_FIELD = re.compile(r"target|destination|template|output|write|managed|secretobjects")


class _Program(NamedTuple):
    account: Account
    namespace: str
    needs: list[Reference]  # what it cannot start without
    really_runs: bool

    def waits_for(self, obj: Object, *, exists: bool) -> bool:
        """An object that exists holds a pod up only by a key that it lacks."""
        return self.namespace == namespace_of(obj) and any(
            (needed.kind, needed.name) == (obj["kind"], name_of(obj)) and (needed.keys or not exists)
            for needed in self.needs
        )


class Writers:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    def may_create(self, obj: Object) -> bool:
        return obj["kind"] in DATA_KINDS and bool(self._programs_that_may(obj, "create"))

    def may_update(self, obj: Object) -> bool:
        return bool(self._programs_that_may(obj, "update", "patch"))

    def is_left_to_a_real_program(self, obj: Object) -> bool:
        """True if only programs that really run may create the object. A placeholder would be in their way."""
        programs = self._programs_that_may(obj, "create") if obj["kind"] in DATA_KINDS else []
        return bool(programs) and all(program.really_runs for program in programs)

    def is_a_product(self, obj: Object) -> bool:
        """True if a custom object, such as an ExternalSecret or a SealedSecret, names it as what it produces."""
        return any((obj["kind"], namespace, name_of(obj)) in self._products for namespace in ("", namespace_of(obj)))

    def _programs_that_may(self, obj: Object, *verbs: str) -> list[_Program]:
        exists = "create" not in verbs
        return [
            program
            for program in self._programs
            if not program.waits_for(obj, exists=exists) and program.account.may(obj, *verbs)
        ]

    @cached_property
    def _programs(self) -> list[_Program]:
        workloads = [document for document in self._draft.manifest.documents if _starts_with_the_install(document)]
        return [program for workload in workloads for program in self._programs_of(workload)]

    def _programs_of(self, workload: Document) -> Iterator[_Program]:
        draft, pod = self._draft, pod_of(workload.obj)
        account, started = Account.of(draft.manifest, workload.obj), list[Object]()
        for container in containers_of(pod):
            # An init container starts although the variables of a later container cannot be filled in yet.
            so_far = pod | {"initContainers": started, "containers": [container]}
            needs = list(references(so_far))
            ref = ContainerRef(workload.ref, container["name"])
            if ref not in draft.certgens:  # its flags say all that it writes
                yield _Program(
                    account, workload.ref.namespace, needs, draft.is_real(container) or ref in draft.commands
                )
            if container in pod.get("initContainers", []):
                started = [*started, container]

    @cached_property
    def _products(self) -> set[tuple[str, str, str]]:
        """Each with its kind, its namespace and its name. That of a cluster-scoped object has no namespace."""
        custom = [obj for obj in self._draft.objects() if group_of(obj) not in {*BUILT_IN_GROUPS, GROUP}]
        return {
            (kind, namespace_of(obj), name) for obj in custom for kind in DATA_KINDS for name in _outputs(obj, kind)
        }


def _starts_with_the_install(document: Document) -> bool:
    obj = document.obj
    is_held = obj["kind"] == "CronJob" or dig(obj, "spec", "replicas") == 0 or dig(obj, "spec", "suspend")
    return is_workload(obj) and document.is_installed and not is_held


def _outputs(custom: Object, kind: str) -> list[str]:
    """The names of the Secrets, or of the ConfigMaps, that a custom object asks its controller to write."""
    named = [
        name
        for path, name in _names_in(custom.get("spec"), "")
        if _OUTPUT_FIELD.search(path) and kind.lower() in f"{custom['kind'].lower()} {path}"
    ]
    target = dig(custom, "spec", "target")
    targets = [str(key).lower() for key in target] if isinstance(target, dict) else []
    takes_its_name = custom["kind"].endswith(kind) or kind.lower() in targets
    return named or ([name_of(custom)] if takes_its_name else [])


def _names_in(value: object, path: str) -> Iterator[tuple[str, str]]:
    """The value of each field that ends in "name", with its path in lower case."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _names_in(inner, f"{path}.{key}".lower())
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item, path)
    elif isinstance(value, str) and path.endswith("name"):
        yield path, value
