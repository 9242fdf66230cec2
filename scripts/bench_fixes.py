"""Measures how the time to make the fixes grows with the input. It needs no cluster."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir
from pathlib import Path

from measuring import Row, at_most

from hookrace import Subject
from hookrace.core.kube import Object
from hookrace.fixes.source_fixer import SourceFixer
from hookrace.manifests.strategic_merge import patch_for
from hookrace.privacy import texts_in

_INSTALL = Path(__file__).parents[1] / "tests/faults/gke-fixes-clash/gate.yaml"
_PRE_STOP_SLEEP = {"name": "server", "lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
_PATCHES: dict[str, Object] = {
    "Deployment": {"spec": {"template": {"spec": {"containers": [_PRE_STOP_SLEEP]}}}},
    "PodDisruptionBudget": {"spec": {"minAvailable": None, "maxUnavailable": 1}},
}


def _best_seconds(servers: int, config_maps: int) -> float:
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
        return min(_seconds_to_fix(Subject.read("install.yaml")) for _ in range(3))


def _seconds_to_fix(subject: Subject) -> float:
    install = subject.install
    patches = [
        patch_for(document.obj, change)
        for kind, change in _PATCHES.items()
        for document in install.input_manifest.of_kind(kind)
    ]
    began = time.process_time()
    with ExitStack() as cleanup:
        fixer = SourceFixer([install], cleanup)
        changes = [fixer.apply_patches(install, [patch], list(texts_in(patch, keys=True))) for patch in patches]
        assert fixer.diff and all(change.files for change in changes)
    return time.process_time() - began


def fixes() -> Iterator[Row]:
    yield at_most("fixing 50 servers / 5", _best_seconds(50, 0), _best_seconds(5, 0), 12)
    yield at_most("fixing beside 1,000 ConfigMaps / 100", _best_seconds(1, 1000), _best_seconds(1, 100), 12)
