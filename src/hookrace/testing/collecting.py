"""From markers to variants, and from variants to this shard's tests."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from hookrace.core.errors import HookraceError, InputError
from hookrace.core.result import Shard
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.installers.releases import as_strings
from hookrace.machine.cache import digest
from hookrace.machine.node_image import kubernetes_for
from hookrace.runner import variants
from hookrace.runner.variants import Variant
from hookrace.scenarios import catalog
from hookrace.testing import kind_options

_LISTS = ("images", "probes", "then", "from_", "values", "helm_set")
_SUBJECT_ARGUMENTS = (
    "install",
    *_LISTS,
    "workload",
    "namespace",
    "registered",
    "release",
    "chart_version",
    "helm_bin",
    "pull",
    "tool",
)
_helm_sets: dict[str, dict[tuple[str, ...], int]] = {}  # by the name of the install


def parametrize(metafunc: pytest.Metafunc) -> None:
    try:
        markers = metafunc.definition.iter_markers("hookrace")
        found = {each.id: each for marker in markers for each in _expand(marker, metafunc.config)}
        if "outcome" not in metafunc.fixturenames:
            raise InputError("a test with the hookrace marker must take the `outcome` fixture")
    except HookraceError as error:
        raise pytest.fail.Exception(f"{metafunc.definition.nodeid}: {error}", pytrace=False) from None
    metafunc.parametrize("outcome", list(found.values()), ids=list(found), indirect=True)


def kubernetes_of(config: pytest.Config) -> str:
    return kubernetes_for(config.getoption("hookrace_kubernetes") or None, kind_options.value(config, "kind_image"))


def variant_of(item: pytest.Item) -> Variant | None:
    found = getattr(getattr(item, "callspec", None), "params", {}).get("outcome")
    return found if isinstance(found, Variant) else None


def variants_to_run(items: list[pytest.Item]) -> list[Variant]:
    found = [variant for item in items if (variant := variant_of(item)) and not item.get_closest_marker("skip")]
    by_id: dict[str, Variant] = {}
    for variant in found:
        catalog.by_name([by_id.setdefault(variant.id, variant).scenario, variant.scenario])
    return list(by_id.values())


def keep_shard(config: pytest.Config, items: list[pytest.Item], text: str) -> Shard:
    index, count = variants.parse_shard(text)
    mine, shard = variants.shard(variants_to_run(items), index, count)
    ids = {each.id for each in mine}
    others = sorted(item.nodeid for item in items if not variant_of(item) or item.get_closest_marker("skip"))
    nodeids = set(others[index - 1 :: count])
    kept = {item for item in items if item.nodeid in nodeids or ((variant := variant_of(item)) and variant.id in ids)}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
    return shard


def _expand(marker: pytest.Mark, config: pytest.Config) -> list[Variant]:
    if len(marker.args) != 1:
        raise InputError('the marker takes one scenario, as in @pytest.mark.hookrace("startup-matrix", cert_lag=9)')
    (target,) = marker.args
    scenarios, values = [target] if isinstance(target, Scenario) else catalog.find(str(target)), dict(marker.kwargs)
    if "install" not in values or any("install" in each.parameters for each in scenarios):
        return variants.expand(scenarios, values)
    catalog.require_subjects(scenarios)
    subject = _subject(values, scenarios, kubernetes_of(config))
    return [replace(each, tag=_tag(subject)) for each in variants.expand(scenarios, values, subject)]


def _subject(values: dict[str, Any], scenarios: list[Scenario], kubernetes: str) -> Subject:
    """Takes its arguments out of `values`. A parameter of the same name keeps its own, unless it is the toy's."""
    taken = {name for each in scenarios for name, parameter in each.parameters.items() if parameter.needs != "toy"}
    given = {name: values.pop(name) for name in _SUBJECT_ARGUMENTS if name in values and name not in taken}
    install = given.pop("install")
    if isinstance(install, Subject):
        if given:
            raise InputError(f"give {', '.join(given)} to Subject.read, since install is a Subject already")
        return install
    try:
        paths = as_strings(install)
        given |= {name: as_strings(given[name]) for name in _LISTS if name in given}
    except TypeError:
        raise InputError("install, images and probes each take a path or a list of paths") from None
    return _read(Path.cwd(), paths, (*sorted(given.items()), ("kubernetes", kubernetes)))


@cache  # many tests name one install
def _read(folder: Path, paths: tuple[str, ...], arguments: tuple[tuple[str, Any], ...]) -> Subject:
    return Subject.read(*paths, **dict(arguments))


def _tag(subject: Subject) -> str:
    if not (files := subject.files):
        return ""
    stem = re.sub(r"[^\w.-]", "-", Path(files.paths[0]).stem)
    # Their position, since a digest of the values would let a reader test guesses at a password.
    seen = _helm_sets.setdefault(files.name, {})
    position = seen.setdefault(tuple(one for each in files.releases for one in each.helm.sets), len(seen))
    suffix = f"-{position + 1}" if position else ""
    return f"install:{stem}-{digest(files.name, repr(subject.overrides))[:4]}{suffix}"
