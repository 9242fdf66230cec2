"""Builds the `Config`s of a check from its settings file and its flags."""

from collections.abc import Sequence
from typing import Any

from hookrace.core.config.model import Config
from hookrace.core.config.settings_file import SettingsFile
from hookrace.core.errors import InputError


def load_check_configs(**flags: Any) -> list[Config]:
    """Return one Config for each profile to check, or a single Config if the settings have no profiles.

    `flags` are named after the fields of `Config`, and override the settings. A value of None means "not given".
    """
    configs = SettingsFile.find(flags.get("config")).load().to_configs(flags)
    for config in configs:
        _ = config.failing_severity  # validates --fail-on before any cluster starts
    _require_one_report(configs)
    return configs


def _require_one_report(configs: Sequence[Config]) -> None:
    """Raise InputError if the profiles cannot run together and share one report."""
    for name in ("out", "shard", "dry-run"):
        if len({getattr(config, name.replace("-", "_")) for config in configs}) > 1:
            raise InputError(
                f"the profiles set different values for {name}, but they share one report. Pass --{name}, or select a "
                "single profile with --profile."
            )
    reads_stdin = any("-" in (*config.manifests, *config.then, *config.from_) for config in configs)
    if reads_stdin and len(configs) > 1:
        raise InputError("standard input can be read for one profile only. Pass --profile, or save it to a file.")
