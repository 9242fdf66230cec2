"""Expands `@pytest.mark.hookrace(SCENARIO, ...)` into one test for each variant."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from hookrace.core.config import Config, Topic, as_strings, option_fields
from hookrace.core.errors import HookraceError, InputError
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.subject import Subject
from hookrace.machine.cache import digest
from hookrace.runner import variants
from hookrace.runner.variants import Variant
from hookrace.scenarios import catalog
from hookrace.testing.pytest_options import config_from_pytest

# The distinct lists of --helm-set values that each install has been given, in order of appearance.
_helm_sets_by_install: dict[str, list[tuple[str, ...]]] = {}


def parametrize(metafunc: pytest.Metafunc) -> None:
    """Parametrize the test's `outcome` fixture with the variants of all its markers."""
    variants_by_id: dict[str, Variant] = {}
    try:
        for marker in metafunc.definition.iter_markers("hookrace"):
            variants_by_id |= {variant.id: variant for variant in _expand_marker(marker, metafunc.config)}
        if "outcome" not in metafunc.fixturenames:
            raise InputError("a test with the hookrace marker must take the `outcome` fixture")
    except HookraceError as error:
        raise pytest.fail.Exception(f"{metafunc.definition.nodeid}: {error}", pytrace=False) from None
    metafunc.parametrize("outcome", list(variants_by_id.values()), ids=list(variants_by_id), indirect=True)


def _expand_marker(marker: pytest.Mark, pytest_config: pytest.Config) -> list[Variant]:
    if len(marker.args) != 1:
        raise InputError('the marker takes one scenario, as in @pytest.mark.hookrace("startup-matrix", cert_lag=9)')
    (target,) = marker.args
    scenarios = [target] if isinstance(target, Scenario) else catalog.find(str(target))
    if "install" not in marker.kwargs or any("install" in scenario.parameters for scenario in scenarios):
        return variants.expand_to_variants(scenarios, dict(marker.kwargs))

    catalog.require_subjects(scenarios)
    option_names = _install_option_names(scenarios)
    install_options = {name: value for name, value in marker.kwargs.items() if name in option_names}
    params = {name: value for name, value in marker.kwargs.items() if name not in option_names}
    subject = _load_subject(params.pop("install"), install_options, config_from_pytest(pytest_config))
    return [
        replace(variant, tag=_install_tag(subject))
        for variant in variants.expand_to_variants(scenarios, params, subject)
    ]


def _install_option_names(scenarios: list[Scenario]) -> set[str]:
    """Return the marker's arguments that describe the install.

    A scenario's parameter of the same name takes precedence, unless it applies only to the built-in sample webhook.
    """
    names = set()
    for field in option_fields():
        if field.topic is Topic.INSTALL and field.name != "manifests":  # the marker calls `manifests` `install`
            names |= {field.name, field.keyword}
    for scenario in scenarios:
        names -= {name for name, parameter in scenario.parameters.items() if parameter.needs != "toy"}
    return names


def _load_subject(install: Any, options: dict[str, Any], run_config: Config) -> Subject:
    if isinstance(install, Subject):
        if options:
            raise InputError(f"install is already a Subject, so pass {', '.join(options)} to Subject.read instead")
        return install
    try:
        config = Config.from_arguments(
            manifests=as_strings(install),
            kubernetes_version=run_config.kubernetes_version,
            kind_image=run_config.kind_image,
            **options,
        )
    except TypeError:
        raise InputError("install, images and probes each take a path or a list of paths") from None
    return _read_once(config, Path.cwd())


@cache
def _read_once(config: Config, current_folder: Path) -> Subject:
    """Load an install once for all tests. The folder is part of the cache key, because paths are relative to it."""
    return Subject.from_config(config)


def _install_tag(subject: Subject) -> str:
    """Return the part of a test's id that identifies the install, such as `install:gate-3f2a`."""
    if subject.is_toy:
        return ""
    install = subject.install
    stem = re.sub(r"[^\w.-]", "-", Path(install.paths[0]).stem)
    tag = f"install:{stem}-{digest(install.name, repr(subject.overrides))[:4]}"
    # Installs that differ only in --helm-set are numbered instead of hashed. The values may contain a password, and a
    # hash in the report would allow a brute-force attack on it.
    helm_sets = install.inputs.config.helm_set
    for release in install.inputs.config.releases:
        helm_sets += as_strings(release.helm_set)
    known_helm_sets = _helm_sets_by_install.setdefault(install.name, [])
    if helm_sets not in known_helm_sets:
        known_helm_sets.append(helm_sets)
    number = known_helm_sets.index(helm_sets) + 1
    return tag if number == 1 else f"{tag}-{number}"
