"""How the time to make the fixes grows with the input. It needs no cluster."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir
from pathlib import Path

from measuring import Row, at_most

from hookrace import Subject
from hookrace.checks.checked import Checked
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.core.kube import Object
from hookrace.core.result import Check, Finding
from hookrace.manifests.strategic_merge import patch_for

_INSTALL = Path(__file__).parents[1] / "tests/faults/gke-fixes-clash/gate.yaml"
_SLEEP = {"name": "server", "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
_PATCHES: dict[str, Object] = {
    "Deployment": {"spec": {"template": {"spec": {"containers": [_SLEEP]}}}},
    "PodDisruptionBudget": {"spec": {"minAvailable": None, "maxUnavailable": 1}},
}


def _seconds(servers: int, config_maps: int) -> float:
    """The processor time of the quickest of three runs, with two fixes for each server, all in one file."""
    data = "".join(f"  key{number}: value\n" for number in range(100))
    documents = [
        _INSTALL.read_text().replace("acme", f"acme{number}").replace("gate", f"gate{number}x")
        for number in range(servers)
    ]
    documents += [
        f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: map{number}, namespace: acme0}}\ndata:\n{data}"
        for number in range(config_maps)
    ]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("install.yaml").write_text("---\n".join(documents))
        return min(_fix(Subject.read("install.yaml")) for _ in range(3))


def _fix(subject: Subject) -> float:
    text = {"id": "any", "severity": "warning", "webhook": "", "variant": "", "summary": "", "fix": ""}
    findings = [
        Finding.model_validate(text | {"key": str(document.ref), "patch": patch_for(document.obj, change)})
        for kind, change in _PATCHES.items()
        for document in subject.install.shipped.of_kind(kind)
    ]
    checks, began = [Checked(subject, [], findings)], time.process_time()
    with ExitStack() as folders:
        Fixes(checks, keys_with_a_fix(checks), folders).write_into(Check())
    assert all(finding.changed_files for finding in findings)
    return time.process_time() - began


def fixes() -> Iterator[Row]:
    yield at_most("fixing 50 servers / 5", _seconds(50, 0), _seconds(5, 0), 12)
    yield at_most("fixing beside 1,000 ConfigMaps / 100", _seconds(1, 1000), _seconds(1, 100), 12)
