"""GitOps declarations and small sources, as text."""

from unit.samples import configuration, obj, service, text_of, workload

from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec

GATE = text_of(service(), workload(), configuration())
# This chart renders one ConfigMap, which is named after the release and holds all the values.
SETTINGS_CHART = {
    "chart/Chart.yaml": "{apiVersion: v2, name: settings, version: 0.1.0}",
    "chart/values.yaml": "{a: chart, b: chart, c: chart, d: chart}",
    "chart/templates/all.yaml": (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}'}\n"
        "data: {values: '{{ toJson .Values }}', upgrade: '{{ .Release.IsUpgrade }}'}\n"
    ),
}


def settings(name):
    return text_of(obj("v1", "ConfigMap", name))


def application(name, path, more="", wave=0):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {name}, namespace: argocd, annotations: {{argocd.argoproj.io/sync-wave: "{wave}"}}}}
spec:
  source: {{repoURL: "https://git.example/acme/platform.git", path: {path}}}
  destination: {{namespace: acme}}
  {more}
---
"""


def kustomization(name, path, more=""):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  sourceRef: {{kind: GitRepository, name: flux-system}}
  path: {path}
  prune: true
  {more}
---
"""


def helm_release(name, path, more=""):
    return f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {name}, namespace: acme}}
spec:
  chart: {{spec: {{chart: {path}, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}
  {more}
---
"""


def discovery(path="apps.yaml", skipped=(), **options):
    return discover_releases(ReleaseSpec((path,), **options), b"", skipped)


def discovered(path="apps.yaml", **options):
    """Return the releases that the path stands for, by their names and in their order."""
    return {release.spec.name: release.spec for release in discovery(path, **options).releases}


def left_out(path="apps.yaml", **options):
    """Return why each release is left out, by its name."""
    return {release.name: release.reason for release in discovery(path, **options).left_out}


def objects_in(release):
    return [document.obj for document in read_release(release).documents]
