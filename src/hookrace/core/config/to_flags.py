"""Turns a `Config` back into flags, for the replay commands that reports print to reproduce a run."""

from collections.abc import Callable, Sequence
from typing import Any

from hookrace.core.config.model import Config, option_fields
from hookrace.core.config.option import OptionField, Replay, Topic

# These topics affect what happens in the cluster. The other topics select variants and output, which a replay command
# sets separately.
_REPLAYED_TOPICS = (Topic.CHECK, Topic.INSTALL, Topic.CLUSTER, Topic.SETTINGS)


def replay_flags(
    config: Config,
    *topics: Topic,
    conceal: Callable[[Sequence[str]], str] | None = None,
    overrides_settings_file: bool = False,
) -> list[str]:
    """Return the flags that reproduce the values in `config`, for the options of these topics.

    The paths of the manifests are not included.

    `conceal` returns a single argument that replaces all the values of an option that may contain secrets, such as
    --helm-set. Without `conceal`, such options are omitted.

    Pass `overrides_settings_file` for `hookrace check`, which reads the settings file. The flags then also include a
    default value, such as `--no-pull`, wherever the file would override that default.
    """
    file_values = config.file_values if overrides_settings_file else {}
    arguments = []
    for topic in topics or _REPLAYED_TOPICS:
        for field in option_fields():
            value = getattr(config, field.name)
            if field.topic is not topic or not _needs_flag(field, value, file_values.get(field.name)):
                continue
            if field.private:
                value = (conceal(value),) if conceal and value else ()
            arguments += _flag_arguments(field, value)
        if topic is Topic.CHECK and "shard" in file_values:
            arguments += ["--shard", "1/1"]  # otherwise the file's shard might exclude the situation to reproduce
    return arguments


def _needs_flag(field: OptionField, value: Any, file_value: Any) -> bool:
    overrides_file = file_value is not None and value != file_value
    match field.replay:
        case Replay.REPEAT:
            return value != field.default or overrides_file
        case Replay.OMIT_UNLESS_SWITCHED_OFF:
            return overrides_file and not value
        case Replay.OMIT:
            return False


def _flag_arguments(field: OptionField, value: Any) -> list[str]:
    if value is None:
        return []
    if field.value_type is bool:
        return [f"--{field.public_name}" if value else f"--no-{field.public_name}"]
    items = value if field.is_repeatable else [value]
    arguments = []
    for item in items:
        arguments += [f"--{field.public_name}", str(item)]
    return arguments
