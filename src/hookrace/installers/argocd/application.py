"""Argo CD's Application."""

import fnmatch
import json
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hookrace.core.kube import Object, name_of
from hookrace.core.scenario_spec.parameters import parse_seconds
from hookrace.installers import render_commands
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.gitops.declared_release import Declared, Repository, Spec, not_read, problem, remote, spec_of
from hookrace.installers.gitops.sync_policy import Ignored, Sync, compiled_path
from hookrace.installers.helm import inline_values
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.kustomize.overlays import Build
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Document, ToolName

_AS_IN_A_KUSTOMIZATION = (
    *("namePrefix", "nameSuffix", "namespace", "replicas", "patches", "components"),
    *("commonLabels", "commonAnnotations"),
)
_AUTOMATED_RETRIES = 5
_MOST_RETRIES = 100  # more outlast any wait of hookrace's
_Seconds = Annotated[float, BeforeValidator(parse_seconds)]


class _Parameter(Spec):
    name: str
    value: str = ""
    force_string: bool = False

    @property
    def assignment(self) -> str:
        is_a_list = self.value.startswith("{") and self.value.endswith("}")
        return f"{self.name}=" + (self.value if is_a_list else re.sub(r"(?<!\\),", r"\\,", self.value))


class _Helm(Spec):
    release_name: str = ""
    value_files: list[str] = []
    ignore_missing_value_files: bool = False
    values: str = ""
    values_object: dict[str, Any] = {}
    parameters: list[_Parameter] = []
    file_parameters: list[Any] = []
    skip_crds: bool = False


class _Directory(Spec):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


class _Source(Spec):
    repo_url: str = Field(default="", alias="repoURL")
    path: str = ""
    chart: str = ""
    ref: str = ""
    helm: _Helm = _Helm()
    kustomize: dict[str, Any] = {}
    directory: _Directory = _Directory()
    plugin: Any = None


class _Automated(Spec):
    enabled: bool = True
    prune: bool = False
    self_heal: bool = False


class _Backoff(Spec):
    duration: _Seconds = 5
    factor: int = 2
    max_duration: _Seconds = 180


class _Retry(Spec):
    limit: int = 0
    backoff: _Backoff = _Backoff()


class _Policy(Spec):
    automated: _Automated = _Automated()
    retry: _Retry | None = None
    sync_options: list[str] = []


class _Difference(Spec):
    group: str = ""
    kind: str
    name: str = ""
    namespace: str = ""
    json_pointers: list[str] = []
    jq_path_expressions: list[str] = []
    managed_fields_managers: list[str] = []


class _Destination(Spec):
    namespace: str = ""


class _Application(Spec):
    source: _Source | None = None
    sources: list[_Source] = []
    destination: _Destination = _Destination()
    sync_policy: _Policy = _Policy()
    ignore_differences: list[_Difference] = []


def declared_by(document: Document, parent: Input, repository: Repository) -> Declared:
    spec = spec_of(document, _Application)
    sources = spec.sources or ([spec.source] if spec.source else [])
    for each in sources:
        if each.chart:
            raise remote(document, f"the chart {each.chart} is in a Helm repository")
        if each.plugin is not None or each.helm.file_parameters:
            raise not_read(document, "helm.fileParameters" if each.plugin is None else "a plugin")
    built = {repository.find(each.path, each.repo_url): each for each in sources if each.path or not each.ref}
    if not built:
        raise problem(document, "has no source. Give it spec.source.path.")
    charts = [path for path in built if render_commands.is_chart(Path(path))]
    folders = [each for path, each in built.items() if path not in charts] or [_Source()]
    if len(charts) > 1 or len({repr((each.kustomize, each.directory)) for each in folders}) > 1:
        raise not_read(document, "several sources of one type with their own options")
    policy, folder = spec.sync_policy, folders[0]
    release = replace(
        parent,
        name=name_of(document.obj),
        paths=tuple(built),
        namespace=spec.destination.namespace or "default",
        tool=ToolName.ARGOCD,
        helm=_helm(document, charts[0], built[charts[0]], sources, parent.helm, repository) if charts else parent.helm,
        build=Build(folder.directory.recurse, folder.directory.include, folder.directory.exclude, _edits(folder)),
        sync=Sync(
            is_declared=True,
            prunes=policy.automated.prune,
            heals=policy.automated.enabled and policy.automated.self_heal,
            options=policy.sync_options,
            retry_seconds=_retry_seconds(policy),
            ignored=[_ignored(document, each) for each in spec.ignore_differences],
        ),
    )
    return Declared(document, release, wave=sync_annotations.wave_of(document.obj))


def _retry_seconds(policy: _Policy) -> float:
    """How long Argo CD keeps retrying a failed sync. By default, it retries only an automated sync."""
    is_automated = "automated" in policy.model_fields_set and policy.automated.enabled
    retry = policy.retry or _Retry(limit=_AUTOMATED_RETRIES if is_automated else 0)
    if not 0 <= retry.limit <= _MOST_RETRIES:
        return math.inf
    total, wait = 0.0, retry.backoff.duration
    for _ in range(retry.limit):
        wait = min(wait, retry.backoff.max_duration or wait)
        total, wait = total + wait, wait * retry.backoff.factor
    return total


def _helm(
    document: Document, chart: str, source: _Source, sources: list[_Source], base: HelmOptions, repository: Repository
) -> HelmOptions:
    given = source.helm
    files = list(_value_files(document, chart, given, {f"${each.ref}": each for each in sources}, repository))
    if inline := json.dumps(given.values_object, default=str) if given.values_object else given.values:
        files.append(inline_values.as_file(inline))
    return replace(
        base,
        values=tuple(files),
        sets=tuple(each.assignment for each in given.parameters if not each.force_string),
        strings=tuple(each.assignment for each in given.parameters if each.force_string),
        release=given.release_name or name_of(document.obj),
        skips_crds=given.skip_crds,
    )


def _value_files(
    document: Document, chart: str, given: _Helm, by_ref: dict[str, _Source], repository: Repository
) -> Iterator[str]:
    for each in given.value_files:
        first, _, rest = each.partition("/")
        if "://" in each:
            raise remote(document, "a values file is a URL")
        repository.require_to_be(by_ref[first].repo_url if first in by_ref else "")
        file = os.path.normpath(repository.root / rest if first in by_ref or not first else Path(chart, each))
        if Path(file).is_file():
            yield file
        elif not given.ignore_missing_value_files:
            raise problem(document, f"names the values file {each}, which is not there. Check the path.")


def _edits(source: _Source) -> Object:
    edits = {key: source.kustomize[key] for key in _AS_IN_A_KUSTOMIZATION if source.kustomize.get(key)}
    images = source.kustomize.get("images")
    return edits | ({"images": [_image(str(each)) for each in images]} if isinstance(images, list) else {})


def _image(override: str) -> Object:
    """It is written as [OLD=]NEW[:TAG][@DIGEST]."""
    old, _, new = override.rpartition("=")
    new, _, digest = new.partition("@")
    name, tag = new.rsplit(":", 1) if ":" in new.rpartition("/")[2] else (new, "")
    fields = {"name": old or name, "newName": name, "newTag": tag, "digest": digest}
    return {key: each for key, each in fields.items() if each}


def _ignored(document: Document, given: _Difference) -> Ignored:
    for number, expression in enumerate(given.jq_path_expressions, 1):
        try:
            compiled_path(expression)
        except ValueError:
            fault = f"has jqPathExpressions for {given.kind}, of which number {number} is not jq. Correct it."
            raise problem(document, fault) from None
    target = {"group": fnmatch.translate(given.group), "kind": fnmatch.translate(given.kind)}
    target |= {key: re.escape(each) for key, each in (("name", given.name), ("namespace", given.namespace)) if each}
    return Ignored(target, given.json_pointers, given.jq_path_expressions, given.managed_fields_managers)
