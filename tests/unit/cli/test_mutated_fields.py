"""A bad value in a GitOps resource or in hookrace.toml is bad input (exit status 2), and never an internal error."""

import json
import random
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
from unit.cli.commands import invoke
from unit.samples import configuration, obj, service, text_of, workload

from hookrace.core.errors import InputError

SEED, MUTATIONS_PER_INPUT = 7, 25
NUL, LOOP = "a\0b", "loop"  # LOOP is a symbolic link that points at itself.
BAD_VALUES = [
    NUL,
    LOOP,
    f"{LOOP}/a",
    "x" * 5000,
    "",
    "a\nb",
    "~nobody-here",
    "**a[",
    "https://[",
    -2,
    True,
    [[]],
    {"a": 1},
]
URL = "https://git.example.invalid/platform.git"
INSTALL = text_of(service(), workload(), configuration())
FILES = {
    "plain/all.yaml": INSTALL,
    "overlay/all.yaml": INSTALL,
    "overlay/kustomization.yaml": "resources: [all.yaml]",
    "part/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, namePrefix: a}",
    "chart/Chart.yaml": "{apiVersion: v2, name: chart, version: 1.0.0}",
    "chart/values.yaml": "{}",
    "chart/templates/all.yaml": INSTALL,
    "extra.yaml": text_of(obj("v1", "ConfigMap", "extra", "guard")),
}


def application(**source):
    spec = {
        "source": {"repoURL": URL, "targetRevision": "HEAD", **source},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "guard"},
    }
    return obj("argoproj.io/v1alpha1", "Application", "app", "argocd", spec=spec)


def flux(group, kind, **spec):
    return obj(f"{group}.toolkit.fluxcd.io/{'v2' if group == 'helm' else 'v1'}", kind, "app", "guard", spec=spec)


GIT_REPOSITORY = flux("source", "GitRepository", url=URL, ref={"branch": "main"})
SOURCE_REF = {"kind": "GitRepository", "name": "app", "namespace": "guard"}
OPTIONAL_DATA = [{"kind": "ConfigMap", "name": "data", "optional": True}]
HELM_SOURCE = {
    "releaseName": "app",
    "namespace": "guard",
    "kubeVersion": "1.30.0",
    "apiVersions": ["a/v1"],
    "valueFiles": ["values.yaml"],
    "parameters": [{"name": "a", "value": "b"}],
}
DECLARATIONS = {
    "argocd-directory": [application(path="plain", directory={"include": "*.yaml", "exclude": "old.yaml"})],
    "argocd-kustomize": [
        application(
            path="overlay",
            kustomize={"nameSuffix": "-a", "namespace": "guard", "images": ["a=b"], "components": ["../part"]},
        )
    ],
    "argocd-helm": [application(path="chart", helm=HELM_SOURCE)],
    "argocd-remote-chart": [
        application(repoURL="https://charts.example.invalid", chart="chart", targetRevision="1.0.0")
    ],
    "application-set": [
        obj("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd")
        | {
            "spec": {
                "generators": [
                    {"git": {"repoURL": URL, "revision": "HEAD", "directories": [{"path": "plain"}]}},
                    {"git": {"repoURL": URL, "revision": "HEAD", "files": [{"path": "*/config.json"}]}},
                ],
                "template": {"metadata": {"name": "{{path.basename}}"}, "spec": application(path="{{path}}")["spec"]},
            }
        }
    ],
    "flux-kustomization": [
        GIT_REPOSITORY,
        flux(
            "kustomize",
            "Kustomization",
            sourceRef=SOURCE_REF,
            path="overlay",
            targetNamespace="guard",
            nameSuffix="-a",
            components=["../part"],
            postBuild={"substitute": {"a": "b"}, "substituteFrom": OPTIONAL_DATA},
        ),
    ],
    "flux-helm-release": [
        GIT_REPOSITORY,
        flux(
            "helm",
            "HelmRelease",
            chart={"spec": {"chart": "chart", "sourceRef": SOURCE_REF, "valuesFiles": ["chart/values.yaml"]}},
            releaseName="app",
            targetNamespace="guard",
            valuesFrom=[OPTIONAL_DATA[0] | {"valuesKey": "a", "targetPath": "a"}],
        ),
    ],
    "flux-remote-chart": [
        flux("source", "HelmRepository", url="https://charts.example.invalid"),
        flux(
            "helm",
            "HelmRelease",
            chart={
                "spec": {"chart": "chart", "version": "1.0.0", "sourceRef": SOURCE_REF | {"kind": "HelmRepository"}}
            },
        ),
    ],
}
SOURCES = {URL: ".", "https://charts.example.invalid": "chart"}
CHART_OPTIONS = {
    "manifests": ["chart"],
    "namespace": "guard",
    "values": ["chart/values.yaml"],
    "helm-set": ["a=b"],
    "release": "app",
    "tool": "helm",
    "from": ["chart"],
    "then": ["extra.yaml"],
    "registered": "plain/all.yaml",
}
SETTINGS = {
    "settings": CHART_OPTIONS | {"probe": ["extra.yaml"], "out": "out", "skip-release": [], "sources": SOURCES},
    "release-table": {"release": [{"name": "app", **CHART_OPTIONS}]},
}
INPUTS = DECLARATIONS | SETTINGS


def toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml_value(child)}" for key, child in value.items()) + "}"
    return "[" + ", ".join(map(toml_value, value)) + "]" if isinstance(value, list) else json.dumps(value)


def paths_in(value, path=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, part in parts:
        yield (*path, step)
        yield from paths_in(part, (*path, step))


def mutated(name, path, value):
    content = json.loads(json.dumps(INPUTS[name]))
    reduce(getitem, path[:-1], content)[path[-1]] = value
    return content


@pytest.fixture
def check(write_files):
    """Return a function that dry-runs a list of declarations or a table of settings, and returns the error's text."""
    write_files(FILES)
    Path(LOOP).symlink_to(LOOP)

    def dry_run(content):
        settings = content if isinstance(content, dict) else {"manifests": ["apps.yaml"], "sources": SOURCES}
        toml = "".join(f"{key} = {toml_value(value)}\n" for key, value in settings.items())
        write_files({"hookrace.toml": toml, "apps.yaml": json.dumps(content)})
        try:
            result = invoke("check", "--dry-run", "--offline")
        except InputError as error:
            return str(error)
        assert result.exit_code in (0, 1), result.output
        return ""

    return dry_run


@pytest.mark.parametrize("name", INPUTS)
def test_the_unchanged_input_is_read(check, name):
    assert check(INPUTS[name]) == ""


@pytest.mark.parametrize("name", INPUTS)
def test_no_mutation_is_an_internal_error(check, name):
    mutations = [(path, value) for path in paths_in(INPUTS[name]) for value in BAD_VALUES]
    internal_errors = {}
    for path, value in random.Random(SEED).sample(mutations, MUTATIONS_PER_INPUT):
        try:
            check(mutated(name, path, value))
        except Exception as error:
            internal_errors[path, repr(value)[:20]] = repr(error)[:200]
    assert internal_errors == {}


SOURCE = (0, "spec", "source")


@pytest.mark.parametrize(
    ("name", "path", "value", "named"),
    [
        ("argocd-directory", SOURCE, True, "spec.source"),
        ("argocd-directory", (0, "spec", "sources"), True, "spec.sources"),
        ("argocd-directory", (*SOURCE, "path"), NUL, "spec.source.path"),
        ("argocd-directory", (*SOURCE, "path"), LOOP, "source.path"),
        ("argocd-directory", (0, "metadata", "name"), "x" * 300, "metadata.name"),
        ("argocd-kustomize", (*SOURCE, "kustomize", "nameSuffix"), -2, "nameSuffix"),
        ("argocd-kustomize", (*SOURCE, "kustomize", "components", 0), f"../{LOOP}", LOOP),
        ("argocd-helm", (*SOURCE, "helm", "parameters", 0, "value"), NUL, "helm.parameters[0].value"),
        ("argocd-helm", (*SOURCE, "helm", "valueFiles", 0), "x" * 300, "helm.valueFiles[0]"),
        ("application-set", (0, "spec", "generators", 1, "git", "files", 0, "path"), LOOP, "git.files[0].path"),
        ("flux-kustomization", (1, "spec", "path"), NUL, "spec.path"),
        ("flux-kustomization", (0, "spec", "url"), NUL, "url"),
        ("settings", ("out",), NUL, "hookrace.toml: out"),
        ("settings", ("values", 0), "x" * 300, "values"),
        ("settings", ("image",), "x" * 300, "image"),
        ("settings", ("kind-bin",), "x" * 300, "kind-bin"),
        ("settings", ("sources", URL), "x" * 300, "[sources]"),
        ("release-table", ("release", 0, "then", 0), NUL, "release.1.then.1"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_error_names_the_field(check, name, path, value, named):
    assert named in check(mutated(name, path, value))


def test_a_kustomization_that_names_a_link_to_itself_is_bad_input(check):
    Path("overlay/kustomization.yaml").write_text(f"resources: [all.yaml, ../{LOOP}]")
    assert LOOP in check({"manifests": ["overlay"]})


def test_the_aliases_of_an_inline_patch_are_limited_before_any_program_runs(check, monkeypatch):
    levels = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 7)]
    patches = [{"patch": "\n".join(["l0: &l0 x", *levels])}]
    monkeypatch.setenv("PATH", "")
    error = check(mutated("flux-kustomization", (1, "spec", "patches"), patches))
    assert "spec.patches[0].patch" in error
