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
from hookrace.cluster.settings import Settings
from hookrace.cluster.transport import HttpTransport
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig, name_of
from hookrace.installers.batches import Batch
from hookrace.installers.kubectl.tool import KUBECTL_SERVER_SIDE
from hookrace.machine import binaries, helm_binary, scratch
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

Steps = tuple[str | int, ...]
Dump = dict[ObjectRef, Object]

_TOOLS = ("kubectl", "kubectl-client-side-apply", "helm")
# The API server chooses these, and the last is a copy of the rest.
_CHOSEN = {"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "status"}
_CHOSEN |= {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort", "controller-uid"}
_CHOSEN |= {"batch.kubernetes.io/controller-uid", "kubectl.kubernetes.io/last-applied-configuration"}


def _leaves(value: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if not isinstance(value, dict | list):
        yield steps, value
        return
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        if step not in _CHOSEN:
            yield from _leaves(part, (*steps, step))


def _differing(one: Object, other: Object) -> set[Steps]:
    ours, theirs = dict(_leaves(one)), dict(_leaves(other))
    return {steps for steps in ours | theirs if ours.get(steps) != theirs.get(steps)}


def _owns(fields: Object, value: Any, steps: Steps) -> bool:
    for step in steps:
        if not fields:  # it owns the whole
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


def _writer_of(obj: Object, steps: Steps) -> str:
    """The field manager that wrote it after the tool did. Empty if there is none."""
    managers = [each["manager"] for each in obj["metadata"]["managedFields"] if _owns(each["fieldsV1"], obj, steps)]
    return "" if set(managers) & set(_TOOLS) else next(iter(managers), "")


def _kubeconfig_of(lab: Lab) -> Path:
    return next(record.kubeconfig for record in records.every() if lab.nodes[0].name in record.nodes)


def _api_of(lab: Lab) -> Api:
    return Api(HttpTransport(_kubeconfig_of(lab)))


def _dump(lab: Lab, batch: Batch) -> Dump:
    """Hooks, and Jobs with a time to live, come and go. Pods are what hookrace changes."""
    api, found = _api_of(lab), {}
    for each in batch.documents:
        is_passing = each.hooks or "ttlSecondsAfterFinished" in dig(each.obj, "spec", default={})
        with suppress(UnknownKind):
            if not is_passing and each.obj["kind"] != "Pod" and (live := api.find(each.obj)):
                found[each.ref] = live
    return found


def _bare(lab: Lab, *command: str | Path) -> str:
    with scratch.folder() as home:
        env = helm_binary.environment(home, _kubeconfig_of(lab))
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout


def _install_plainly(lab: Lab, path: Path, subject: Subject) -> tuple[Dump, dict[ObjectRef, set[Steps]]]:
    """Also the fields that a chart renders differently each time."""
    install, api, kubectl = subject.install, _api_of(lab), binaries.find("kubectl", Settings().kubernetes)
    (batch,) = install.batches
    for each in install.plan.supplies:
        if each["kind"] in ("Namespace", "CustomResourceDefinition"):
            api.create(each)
    if batch.deploy_tool.installs_chart:
        chart: list[str | Path] = ["release", path, f"--namespace={batch.release.namespace}"]
        _bare(lab, helm_binary.find(None), "install", *chart, "--create-namespace", "--no-hooks")
        one, other = (
            [each for each in yaml.safe_load_all(_bare(lab, helm_binary.find(None), "template", *chart)) if each]
            for _ in range(2)
        )
        by_name = {describe(each): _differing(each, again) for each, again in zip(one, other, strict=True)}
        return _dump(lab, batch), {each.ref: by_name.get(describe(each.obj), set()) for each in batch.documents}
    apply: list[str | Path] = [kubectl, "apply", "-f", path]
    apply += ["--server-side"] if batch.deploy_tool == KUBECTL_SERVER_SIDE else []
    _bare(lab, *apply)
    first = _dump(lab, batch)
    # No server runs here, so its webhooks are taken away for what they refused, or whose kind came too late.
    for each in (each for each in first.values() if each["kind"] in CONFIGURATION_KINDS):
        api.patch(each, {"webhooks": []})
    lab.observe(2)
    for document in (each for each in batch.documents if each.ref not in first):
        with scratch.folder() as folder:
            (folder / "again.json").write_text(json.dumps(document.raw, default=str))
            _bare(lab, *(folder / "again.json" if each == path else each for each in apply))
    return _dump(lab, batch) | first, {}


def compare(path: Path, session: Session) -> list[str]:
    """Prints who else wrote what, and returns each difference that nobody else wrote."""
    subject = Subject.read(path, namespace=namespace_for(path))
    (batch, *others) = subject.install.batches
    if others or batch.deploy_tool.generates_objects:
        raise HookraceError("no one real tool installs it")
    ours: Dump = {}
    theirs: Dump = {}
    generated: dict[ObjectRef, set[Steps]] = {}

    @scenario("by-hookrace", exclusive=True)
    def by_hookrace(lab: Lab, subject: Subject) -> None:
        lab.install(subject.with_overrides(prompt=True))
        ours.update(_dump(lab, batch))

    @scenario("plainly", exclusive=True)
    def plainly(lab: Lab) -> None:
        lab.set_deadline(300)
        dump, fields = _install_plainly(lab, path, subject)
        theirs.update(dump)
        generated.update(fields)
        lab.skip("its pods have no images")

    session.run([Variant(by_hookrace, {}, subject), Variant(plainly, {}, Subject())]).result()
    wrong = [f"{'/'.join(filter(None, ref))} is on one cluster only" for ref in ours.keys() ^ theirs.keys()]
    written: Counter[str] = Counter()
    for ref in ours.keys() & theirs.keys():
        for steps in _differing(ours[ref], theirs[ref]) - generated.get(ref, set()):
            if manager := _writer_of(ours[ref], steps):
                written[f"{ref.kind} {next(each for each in steps[::-1] if isinstance(each, str))} by {manager}"] += 1
            else:
                wrong.append(f"{ref.kind}/{name_of(ours[ref])} differs at {'.'.join(map(str, steps))}")
    print(f"{path.name}: {len(ours)} objects, {len(wrong)} differences")
    print(*(f"  then {what} x{count}\n" for what, count in sorted(written.items())), sep="", end="", flush=True)
    return wrong if ours else ["nothing was installed"]


def main(folder: str) -> int:
    failed = False
    for path in installs_in(folder):
        with Session(Settings()) as session:
            try:
                wrong = compare(path, session)
            except HookraceError as why:
                print(f"{path.name}: not compared: {str(why).splitlines()[0]}")
                continue
        print(*(f"  {each}\n" for each in wrong), sep="", end="", flush=True)
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
