"""Flux's Kustomization and HelmRelease."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.installers import render_commands
from hookrace.installers.gitops.declared_release import Declared, Repository, Spec, not_read, problem, remote, spec_of
from hookrace.installers.gitops.sync_policy import Ignored, Sync
from hookrace.installers.helm import inline_values
from hookrace.installers.kustomize.overlays import Build
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Document, ToolName

_LONGEST_RELEASE = 53
_TARGET = ("group", "version", "kind", "name", "namespace")


class _Reference(Spec):
    kind: str = "GitRepository"
    name: str
    namespace: str = ""


class _Data(Spec):
    kind: str
    name: str
    optional: bool = False
    values_key: str = "values.yaml"
    target_path: str = ""


class _Rule(Spec):
    paths: list[str] = []
    target: dict[str, str] = {}


class _PostBuild(Spec):
    substitute: dict[str, str] = {}
    substitute_from: list[_Data] = []


class _Metadata(Spec):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Kustomization(Spec):
    source_ref: _Reference
    path: str = "."
    depends_on: list[_Reference] = []
    prune: bool = False
    force: bool = False
    wait: bool = False
    health_checks: list[Any] = []
    target_namespace: str = ""
    name_prefix: str = ""
    name_suffix: str = ""
    patches: list[Any] = []
    images: list[Any] = []
    components: list[str] = []
    common_metadata: _Metadata = _Metadata()
    post_build: _PostBuild = _PostBuild()
    ignore: list[_Rule] = []


class _ChartSpec(Spec):
    chart: str
    source_ref: _Reference
    values_files: list[str] = []


class _Chart(Spec):
    spec: _ChartSpec


class _Strategy(Spec):
    name: str = ""


class _Remediation(Spec):
    retries: int = 0


class _Action(Spec):
    strategy: _Strategy = _Strategy()
    remediation: _Remediation = _Remediation()
    crds: str = ""
    disable_wait: bool = False
    disable_hooks: bool = False


class _Drift(Spec):
    mode: str = "disabled"
    ignore: list[_Rule] = []


class _HelmRelease(Spec):
    chart: _Chart | None = None
    release_name: str = ""
    target_namespace: str = ""
    depends_on: list[_Reference] = []
    values: dict[str, Any] = {}
    values_from: list[_Data] = []
    install: _Action = _Action()
    upgrade: _Action = _Action()
    drift_detection: _Drift = _Drift()
    post_renderers: list[Any] = []


def kustomization(document: Document, parent: Input, repository: Repository, others: Sequence[Object]) -> Declared:
    """`others` are the objects that it may refer to."""
    spec = spec_of(document, _Kustomization)
    path = repository.find(spec.path, _url_of(document, spec.source_ref, others))
    common = spec.common_metadata
    edits = {
        "namespace": spec.target_namespace,
        "namePrefix": spec.name_prefix,
        "nameSuffix": spec.name_suffix,
        "patches": spec.patches,
        "images": spec.images,
        "components": spec.components,
        "labels": common.labels and [{"pairs": common.labels}],
        "commonAnnotations": common.annotations,
    }
    given = [_data_of(document, each, others) for each in spec.post_build.substitute_from]
    variables = {key: value for each in (*given, spec.post_build.substitute) for key, value in each.items()}
    release = replace(
        parent,
        name=name_of(document.obj),
        paths=(path,),
        namespace=spec.target_namespace or "default",
        tool=ToolName.FLUX,
        build=Build(edits={key: each for key, each in edits.items() if each}, variables=variables),
        sync=Sync(True, spec.prune, True, ["force"] if spec.force else [], _ignored(document, spec.ignore)),
    )
    before = _dependencies(document, spec.depends_on)
    return Declared(document, release, before, is_awaited=spec.wait or bool(spec.health_checks))


def helm_release(document: Document, parent: Input, repository: Repository, others: Sequence[Object]) -> Declared:
    spec = spec_of(document, _HelmRelease)
    if spec.chart is None:
        raise remote(document, "its chart is not given by a path in spec.chart")
    chart = spec.chart.spec
    path = repository.find(chart.chart, _url_of(document, chart.source_ref, others))
    if not render_commands.is_chart(Path(path)):
        raise problem(document, f"names {path}, which is no chart. Check the path.")
    if spec.post_renderers:
        raise not_read(document, "postRenderers")
    files, sets = [repository.find(each) for each in chart.values_files], []
    for each in spec.values_from:
        if (text := _data_of(document, each, others).get(each.values_key)) is None:
            continue
        if each.target_path:
            sets.append(f"{each.target_path}={text}")
        else:
            files.append(inline_values.as_file(text))
    files += [inline_values.as_file(json.dumps(spec.values, default=str))] if spec.values else []
    switches = {
        f"{verb}.{name}": is_on
        for verb, action in (("install", spec.install), ("upgrade", spec.upgrade))
        for name, is_on in (
            ("disableWait", action.disable_wait),
            ("disableHooks", action.disable_hooks),
            (f"crds={action.crds}", bool(action.crds)),
            ("strategy=RetryOnFailure", action.strategy.name == "RetryOnFailure"),
        )
    }
    release = replace(
        parent,
        name=name_of(document.obj),
        paths=(path,),
        namespace=spec.target_namespace or namespace_of(document.obj),
        tool=ToolName.FLUX,
        helm=replace(
            parent.helm,
            values=tuple(files),
            sets=tuple(sets),
            release=_release_name(document, spec),
            skips_crds=spec.install.crds == "Skip",
        ),
        build=Build(),
        sync=Sync(
            is_declared=True,
            heals=spec.drift_detection.mode == "enabled",
            options=[name for name, is_on in switches.items() if is_on],
            ignored=_ignored(document, spec.drift_detection.ignore),
            install_retries=spec.install.remediation.retries,
        ),
    )
    return Declared(
        document, release, _dependencies(document, spec.depends_on), is_awaited=not spec.install.disable_wait
    )


def _release_name(document: Document, spec: _HelmRelease) -> str:
    name = spec.release_name or "-".join(filter(None, (spec.target_namespace, name_of(document.obj))))
    return name if len(name) <= _LONGEST_RELEASE else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _dependencies(document: Document, given: Sequence[_Reference]) -> list[ObjectRef]:
    return [document.ref._replace(namespace=each.namespace or document.ref.namespace, name=each.name) for each in given]


def _url_of(document: Document, source: _Reference, others: Sequence[Object]) -> str:
    """Empty for a GitRepository that is not in the input, as that of Flux's bootstrap often is not."""
    if source.kind != "GitRepository":
        raise remote(document, f"it comes from the {source.kind} {source.name}")
    return str(dig(_find(document, source.kind, source.name, source.namespace, others), "spec", "url", default=""))


def _data_of(document: Document, source: _Data, others: Sequence[Object]) -> dict[str, str]:
    found = _find(document, source.kind, source.name, "", others)
    if found is None and not source.optional:
        raise problem(
            document, f"takes values from {source.kind}/{source.name}, which is not in the input. Add its file."
        )
    data = {key: str(each) for key, each in dig(found, "data", default={}).items()}
    if source.kind == "Secret":
        try:
            data = {key: base64.b64decode(each, validate=True).decode() for key, each in data.items()}
        except ValueError:
            raise problem(
                document, f"takes values from Secret/{source.name}, which is not base64. Decrypt it."
            ) from None
    return data | {key: str(each) for key, each in dig(found, "stringData", default={}).items()}


def _find(document: Document, kind: str, name: str, namespace: str, others: Sequence[Object]) -> Object | None:
    wanted = (kind, namespace or namespace_of(document.obj), name)
    return next((each for each in others if ObjectRef.of(each)[1:] == wanted), None)


def _ignored(document: Document, rules: Sequence[_Rule]) -> list[Ignored]:
    if selectors := [key for each in rules for key in each.target if key.endswith("Selector")]:
        raise problem(
            document, f"ignores differences by a {selectors[0]}, which hookrace does not read. Name the kind."
        )
    targets = [{key: each.target[key] for key in each.target.keys() & set(_TARGET)} for each in rules]
    try:
        for pattern in (pattern for each in targets for pattern in each.values()):
            re.compile(pattern)
    except re.error as error:
        raise problem(document, f"has a target that is no regular expression: {error}. Correct it.") from None
    return [Ignored(target, each.paths) for target, each in zip(targets, rules, strict=True)]
