"""Measures a dry run of one chart, and of platforms with 7 and with 70 releases. It needs no cluster."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measuring import HOOKRACE, Row, at_most

from hookrace.machine import helm_binary

_GATE = Path(__file__).parents[1] / "tests/installs/cases/careful/good.yaml"
_TEST = """\
def test_dry_run(hookrace_check):
    assert hookrace_check({path!r}, dry_run=True).status == "not-run"
"""
_APP = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} }}
  template:
    metadata: {labels: {app: {{ .Release.Name }} }}
    spec: {containers: [{name: app, image: example.invalid/app:1}]}
"""
# Each release is a Kustomization with a HelmRelease in it, as in most of Flux's repositories.
_KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec: {{sourceRef: {{kind: GitRepository, name: flux-system}}, path: apps/{name}, targetNamespace: {name}}}
"""
_HELM_RELEASE = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: charts}}
spec: {{url: "{url}"}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {name}}}
spec: {{chart: {{spec: {{chart: {chart}, version: 1.0.0, sourceRef: {{kind: HelmRepository, name: charts}}}}}}}}
"""


@contextmanager
def _chart_repository(folder: Path) -> Iterator[str]:
    """Write the charts `gate` and `app` into the folder, serve them on loopback, and yield the URL."""
    helm = helm_binary.find(None)
    for name, template in (("gate", _GATE.read_text()), ("app", _APP)):
        (folder / name / "templates").mkdir(parents=True)
        (folder / name / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {name}, version: 1.0.0}}")
        (folder / name / "templates/all.yaml").write_text(template)
        subprocess.run([helm, "package", name], cwd=folder, check=True, capture_output=True)
    subprocess.run([helm, "repo", "index", folder], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _write_platform(folder: Path, releases: int, url: str) -> Path:
    (folder / "cluster").mkdir(parents=True)
    for number in range(releases):
        name, chart = f"release-{number}", "app" if number else "gate"
        (folder / "cluster" / f"{name}.yaml").write_text(_KUSTOMIZATION.format(name=name))
        (folder / "apps" / name).mkdir(parents=True)
        (folder / "apps" / name / "release.yaml").write_text(_HELM_RELEASE.format(name=name, chart=chart, url=url))
    return folder / "cluster"


def _seconds(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> float:
    """Return the quickest of three runs. The first of them fills the cache."""
    times = []
    for _ in range(3):
        began = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | dict(environment), capture_output=True, check=True)
        times.append(time.monotonic() - began)
    return min(times)


def _through_each_interface(path: Path) -> dict[str, float]:
    folder = path.parent
    (folder / "test_dry_run.py").write_text(_TEST.format(path=path.name))
    inputs = json.dumps({"manifests": path.name, "dry-run": "true", "out": "hookrace-out"})
    return {
        "command": _seconds([*HOOKRACE, "check", "--dry-run", path.name], folder, {}),
        "pytest": _seconds([sys.executable, "-m", "pytest", "test_dry_run.py"], folder, {}),
        "Action": _seconds([sys.executable, "-m", "hookrace.cli.action"], folder, {"HOOKRACE_ACTION_INPUTS": inputs}),
    }


def dry_run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, _chart_repository(Path(scratch, "charts")) as url:
        chart = _through_each_interface(Path(scratch, "charts/gate"))
        small, large = (
            _through_each_interface(_write_platform(Path(scratch, str(releases)), releases, url))
            for releases in (7, 70)
        )
    for interface, seconds in chart.items():
        yield f"{interface}: dry run of a chart < 2 s", f"{seconds:.1f} s", seconds < 2
        yield f"{interface}: dry run of 70 releases < 20 s", f"{large[interface]:.1f} s", large[interface] < 20
        yield at_most(f"{interface}: dry run of 70 releases / of 7", large[interface], small[interface], 10)
