"""Turns a `Config` back into flags, for the commands that replay a run."""

from collections.abc import Callable, Sequence
from typing import Any

from hookrace.core.config.model import Config, option_fields
from hookrace.core.config.option import OptionField, Replay, Topic

# These decide what happens in the cluster. A replay chooses its own variant and its own output.
_REPLAYED_TOPICS = (Topic.CHECK, Topic.INSTALL, Topic.CLUSTER, Topic.SETTINGS)


def replay_flags(
    config: Config,
    *topics: Topic,
    conceal: Callable[[Sequence[str]], str] | None = None,
    over_settings: bool = False,
) -> list[str]:
    """Return the flags that set the options of these topics as `config` has them. The paths are not included.

    `conceal` returns the one word that stands for all the values of a private option such as --helm-set. Without
    `conceal`, private options are left out.

    `over_settings` is for `hookrace check`, which reads the settings file. The flags then also spell out a default,
    such as `--no-pull`, wherever the file would replace that default.
    """
    file_values = config.file_values if over_settings else {}
    words = []
    for topic in topics or _REPLAYED_TOPICS:
        for field in option_fields():
            value = getattr(config, field.name)
            if field.topic is not topic or not _needs_flag(field, value, file_values.get(field.name)):
                continue
            if field.private:
                value = (conceal(value),) if conceal and value else ()
            words += _spell_flag(field, value)
        if topic is Topic.CHECK and "shard" in file_values:
            words += ["--shard", "1/1"]  # or the replayed situation might belong to another shard
    return words


def _needs_flag(field: OptionField, value: Any, file_value: Any) -> bool:
    overrides_file = file_value is not None and value != file_value
    match field.replay:
        case Replay.REPEAT:
            return value != field.default or overrides_file
        case Replay.OMIT_UNLESS_SWITCHED_OFF:
            return overrides_file and not value
        case Replay.OMIT:
            return False


def _spell_flag(field: OptionField, value: Any) -> list[str]:
    if value is None:
        return []
    if field.value_type is bool:
        return [f"--{field.public_name}" if value else f"--no-{field.public_name}"]
    items = value if field.is_repeatable else [value]
    words = []
    for item in items:
        words += [f"--{field.public_name}", str(item)]
    return words
