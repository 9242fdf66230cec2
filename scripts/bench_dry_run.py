"""Measures a dry run of one chart, and of platforms with 7 and with 70 releases. It needs no cluster."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench_interfaces import CAREFUL_INSTALL, seconds_by_interface
from measuring import Row, at_most

from hookrace.machine import helm_binary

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
    for name, template in (("gate", CAREFUL_INSTALL.read_text()), ("app", _APP)):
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


def _through_each_interface(path: Path) -> dict[str, float]:
    return seconds_by_interface(path, {"dry-run": True}, runs=3)  # The first run fills the cache.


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
