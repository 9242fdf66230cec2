"""Builds the command-line arguments that load the same install again, so that a user can repeat (replay) a run."""

import json
from dataclasses import replace
from pathlib import Path

from hookrace.core.config import Config, Topic, replay_flags
from hookrace.install import saved_inputs
from hookrace.install.model import Install
from hookrace.install.release_specs import release_specs
from hookrace.installers.release_spec import ReleaseSpec


def replay_config(install: Install, *, overrides_settings_file: bool = False) -> Config:
    """Return the install's `Config` in a form that can be printed as a command line.

    Standard input, --helm-set values and releases that were defined in Python are saved to files, and the returned
    `Config` refers to those files. Pass `overrides_settings_file` for `hookrace check`, which reads the settings file.
    The --helm-set values of that file then need no copy, so the command also works in another checkout.
    """
    config = install.inputs.config

    def saved_if_stdin(path: str) -> str:
        return saved_inputs.save_stdin(install.inputs.stdin) if path == "-" else path

    settings_file = config.config
    if config.releases and not settings_file:
        settings_file = saved_inputs.save_settings("".join(_release_table(spec) for spec in release_specs(config)))
    is_in_settings = overrides_settings_file and config.helm_set == config.file_values.get("helm_set")
    helm_sets = () if is_in_settings else saved_inputs.expand_helm_sets(config.helm_set)
    return replace(
        config,
        manifests=tuple(saved_if_stdin(path) for path in config.manifests),
        then=tuple(saved_if_stdin(path) for path in config.then),
        from_=tuple(saved_if_stdin(path) for path in config.from_),
        probe=tuple(saved_if_stdin(path) for path in config.probe),
        registered=config.registered and saved_if_stdin(config.registered),
        workload=config.workload and saved_if_stdin(config.workload),
        helm_set=(saved_inputs.save_helm_sets(helm_sets),) if helm_sets else (),
        config=settings_file,
    )


def replay_arguments(install: Install) -> tuple[list[str], list[str]]:
    """Return the paths and the flags that load the same install."""
    config = replay_config(install)
    flags = replay_flags(config, Topic.INSTALL, conceal=",".join)
    if config.releases and config.config:
        flags = ["--config", config.config, *flags]
    return list(config.manifests), flags


def _release_table(release: ReleaseSpec) -> str:
    """Return a [[release]] table. Paths are made absolute, or they would be relative to the saved settings file."""
    settings = {
        "name": release.name,
        "release": release.helm.release_name != release.name and release.helm.release_name,
        "namespace": release.namespace,
        "tool": release.tool,
        "chart-version": release.chart_version,
        "helm-set": release.helm.set_arguments,
        "registered": release.registered_dump_path and _absolute_if_a_path(release.registered_dump_path),
        "manifests": [_absolute_if_a_path(path) for path in release.paths],
        "then": [_absolute_if_a_path(path) for path in release.later_parts],
        "from": [_absolute_if_a_path(path) for path in release.earlier_paths],
        "values": [_absolute_if_a_path(path) for path in release.helm.values_files],
        "image": [_absolute_if_a_path(image) for image in release.images],
    }
    # JSON's strings and lists are valid TOML.
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items() if value]
    return "[[release]]\n" + "".join(lines)


def _absolute_if_a_path(value: str) -> str:
    return str(Path(value).absolute()) if Path(value).exists() else value
