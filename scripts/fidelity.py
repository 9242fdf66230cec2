"""Shows that each object that hookrace installs is what the user's own tool writes on a plain cluster.

Each install goes into two clusters: one by hookrace, and one by a bare kubectl or helm command on the user's files.
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from corpus import installs_in, namespace_for

from hookrace import HookraceError, Lab, Subject, scenario
from hookrace.cluster import records
from hookrace.cluster.api import Api, UnknownKind
from hookrace.cluster.settings import ClusterSettings
from hookrace.cluster.transport import HttpTransport
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, name_of
from hookrace.installers.batches import Batch
from hookrace.installers.kubectl.tool import KUBECTL_SERVER_SIDE
from hookrace.machine import binaries, helm_binary, scratch
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

FieldPath = tuple[str | int, ...]
Dump = dict[ObjectRef, Object]

_TOOLS = ("kubectl", "kubectl-client-side-apply", "helm")
# The API server sets these fields. The last-applied annotation only repeats the other fields.
_SERVER_SET_FIELDS = {"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "status"}
_SERVER_SET_FIELDS |= {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "controller-uid"}
_SERVER_SET_FIELDS |= {"batch.kubernetes.io/controller-uid", "kubectl.kubernetes.io/last-applied-configuration"}


def _leaves(value: Any, field_path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    if not isinstance(value, dict | list):
        yield field_path, value
        return
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        if step not in _SERVER_SET_FIELDS:
            yield from _leaves(part, (*field_path, step))


def _differing_fields(first_copy: Object, second_copy: Object) -> set[FieldPath]:
    ours, theirs = dict(_leaves(first_copy)), dict(_leaves(second_copy))
    return {field_path for field_path in ours | theirs if ours.get(field_path) != theirs.get(field_path)}


def _owns_field(fields: Object, value: Any, field_path: FieldPath) -> bool:
    """Return True if a managedFields entry covers the field at this path of the object."""
    for step in field_path:
        if not fields:  # the manager owns everything below this field
            return True
        if step not in (value if isinstance(value, dict) else range(len(value))):
            return False
        value = value[step]
        keyed = (key for key in fields if key.startswith("k:") and json.loads(key[2:]).items() <= value.items())
        key = f"f:{step}" if isinstance(step, str) else next(keyed, f"v:{json.dumps(value)}")
        if key not in fields:
            return False
        fields = fields[key]
    return True


def _later_manager_of(obj: Object, field_path: FieldPath) -> str:
    """Return the field manager that wrote the field after the deploy tool, or an empty string."""
    managers = [
        entry["manager"]
        for entry in obj["metadata"]["managedFields"]
        if _owns_field(entry["fieldsV1"], obj, field_path)
    ]
    return "" if set(managers) & set(_TOOLS) else next(iter(managers), "")


def _kubeconfig_of(lab: Lab) -> Path:
    return next(record.kubeconfig for record in records.all_records() if lab.nodes[0].name in record.nodes)


def _api_of(lab: Lab) -> Api:
    return Api(HttpTransport(_kubeconfig_of(lab)))


def _dump(lab: Lab, batch: Batch) -> Dump:
    """Return the batch's live objects, without hooks and Jobs with a TTL (they vanish) or pods (they are swapped)."""
    api, found = _api_of(lab), {}
    for document in batch.documents:
        is_transient = document.hooks or "ttlSecondsAfterFinished" in dig(document.obj, "spec", default={})
        with suppress(UnknownKind):
            if not is_transient and document.obj["kind"] != "Pod" and (live := api.find(document.obj)):
                found[document.ref] = live
    return found


def _run_tool(lab: Lab, *command: str | Path) -> str:
    with scratch.folder() as home:
        env = helm_binary.environment(home, _kubeconfig_of(lab))
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout


def _install_with_bare_tool(lab: Lab, path: Path, subject: Subject) -> tuple[Dump, dict[ObjectRef, set[FieldPath]]]:
    """Return the installed objects, and the fields that a chart renders differently each time."""
    install, api, kubectl = (
        subject.install,
        _api_of(lab),
        binaries.find("kubectl", ClusterSettings().kubernetes_version),
    )
    (batch,) = install.batches
    for supplied in install.plan.prerequisite_objects:
        if supplied["kind"] in ("Namespace", "CustomResourceDefinition"):
            api.create(supplied)
    if batch.deploy_tool.installs_chart:
        chart: list[str | Path] = ["release", path, f"--namespace={batch.release.namespace}"]
        _run_tool(lab, helm_binary.find(None), "install", *chart, "--create-namespace", "--no-hooks")
        first_copy, second_copy = (
            [obj for obj in yaml.safe_load_all(_run_tool(lab, helm_binary.find(None), "template", *chart)) if obj]
            for _ in range(2)
        )
        by_name = {
            describe(obj): _differing_fields(obj, rendered_again)
            for obj, rendered_again in zip(first_copy, second_copy, strict=True)
        }
        return _dump(lab, batch), {
            document.ref: by_name.get(describe(document.obj), set()) for document in batch.documents
        }
    apply: list[str | Path] = [kubectl, "apply", "-f", path]
    apply += ["--server-side"] if batch.deploy_tool == KUBECTL_SERVER_SIDE else []
    _run_tool(lab, *apply)
    first = _dump(lab, batch)
    # No server runs here. So remove the webhooks, and apply again the objects that they refused or that lacked a CRD.
    for configuration in (obj for obj in first.values() if obj["kind"] in CONFIGURATION_KINDS):
        api.patch(configuration, {"webhooks": []})
    lab.observe(2)
    for document in (document for document in batch.documents if document.ref not in first):
        with scratch.folder() as folder:
            (folder / "again.json").write_text(json.dumps(document.uncleaned_object, default=str))
            _run_tool(lab, *(folder / "again.json" if argument == path else argument for argument in apply))
    return _dump(lab, batch) | first, {}


def compare(path: Path, session: Session) -> list[str]:
    """Print the fields that other managers wrote, and return the differences that no such write explains."""
    subject = Subject.read(path, namespace=namespace_for(path))
    (batch, *others) = subject.install.batches
    if others or batch.deploy_tool.generates_objects:
        raise HookraceError("it is not installed by a single run of kubectl or Helm")
    ours: Dump = {}
    theirs: Dump = {}
    generated: dict[ObjectRef, set[FieldPath]] = {}

    @scenario("by-hookrace", exclusive=True)
    def by_hookrace(lab: Lab, subject: Subject) -> None:
        lab.install(subject.with_overrides(prompt=True))
        ours.update(_dump(lab, batch))

    @scenario("plainly", exclusive=True)
    def by_bare_tool(lab: Lab) -> None:
        lab.set_deadline(300)
        dump, fields = _install_with_bare_tool(lab, path, subject)
        theirs.update(dump)
        generated.update(fields)
        lab.skip("its pods have no images")

    session.run([Variant(by_hookrace, {}, subject), Variant(by_bare_tool, {}, Subject())]).result()
    differences = [f"{'/'.join(filter(None, ref))} is on one cluster only" for ref in ours.keys() ^ theirs.keys()]
    written: Counter[str] = Counter()
    for ref in ours.keys() & theirs.keys():
        for field_path in _differing_fields(ours[ref], theirs[ref]) - generated.get(ref, set()):
            if manager := _later_manager_of(ours[ref], field_path):
                written[
                    f"{ref.kind} {next(step for step in field_path[::-1] if isinstance(step, str))} by {manager}"
                ] += 1
            else:
                differences.append(f"{ref.kind}/{name_of(ours[ref])} differs at {'.'.join(map(str, field_path))}")
    print(f"{path.name}: {len(ours)} objects, {len(differences)} differences")
    print(*(f"  then {what} x{count}\n" for what, count in sorted(written.items())), sep="", end="", flush=True)
    return differences if ours else ["nothing was installed"]


def main(folder: str) -> int:
    failed = False
    for path in installs_in(folder):
        with Session(ClusterSettings()) as session:
            try:
                differences = compare(path, session)
            except HookraceError as error:
                print(f"{path.name}: not compared: {str(error).splitlines()[0]}")
                continue
        print(*(f"  {difference}\n" for difference in differences), sep="", end="", flush=True)
        failed |= bool(differences)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
