"""A variant is a scenario with one value for each parameter."""

import itertools
import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hookrace.definition.ordering import Phase
from hookrace.definition.parameters import Seconds
from hookrace.definition.scenario import Scenario
from hookrace.errors import InputError
from hookrace.machine.cache import digest
from hookrace.result import Shard, Value


@dataclass(frozen=True)
class Variant:
    scenario: Scenario
    params: Mapping[str, Value]
    repeat: int = 1
    jittered: Mapping[str, float] = field(default_factory=dict)
    series: str = ""  # exclusive variants of one series share a cluster, one after the other
    command: str = ""  # how to run it again, if not with `hookrace run`

    @property
    def id(self) -> str:
        """Names each parameter that could be otherwise, in characters that `pytest -k` accepts."""
        parts = [self.scenario.name]
        for name, value in self.params.items():
            defaults = self.scenario.parameters[name].defaults
            if defaults != (value,):
                speaks_for_itself = isinstance(value, str) and len(defaults) > 1 and value not in ("yes", "no")
                parts.append(str(value) if speaks_for_itself else f"{name}:{value}")
        return "/".join(parts + [f"run:{self.repeat}"] * (self.repeat > 1))

    @property
    def values(self) -> dict[str, Value]:
        return {**self.params, **self.jittered}

    @property
    def expected_seconds(self) -> float:
        estimate = self.scenario.expected_seconds
        return estimate(self.values) if callable(estimate) else estimate

    def arguments(self) -> dict[str, object]:
        return {name: self.scenario.parameters[name].argument(value) for name, value in self.values.items()}


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, given = assignment.partition("=")
        if not name or not equals:
            raise InputError(f"--set {assignment}: write it as NAME=VALUE or NAME=VALUE,VALUE")
        values.setdefault(name.strip().replace("-", "_"), []).extend(given.split(","))
    return values


def expand(scenarios: Sequence[Scenario], chosen: Mapping[str, object]) -> list[Variant]:
    """Every combination. A chosen value, or list of them, replaces that parameter's defaults."""
    known = dict.fromkeys(name for each in scenarios for name in each.parameters)
    names = ", ".join(each.name for each in scenarios)
    problems = [
        f"{names} has no parameter {name}. Accepted: {', '.join(known) or 'none'}."
        for name in chosen
        if name not in known
    ]
    variants = []
    for each in scenarios:
        columns = {name: _values(each, name, chosen, problems) for name in each.parameters}
        variants += [
            Variant(each, dict(zip(columns, row, strict=True))) for row in itertools.product(*columns.values())
        ]
    if problems:
        raise InputError("\n".join(problems))
    return variants


def _values(scenario: Scenario, name: str, chosen: Mapping[str, object], problems: list[str]) -> Sequence[Value]:
    parameter, given = scenario.parameters[name], chosen.get(name)
    if name not in chosen:
        return parameter.defaults
    several = isinstance(given, list | tuple) and given and not isinstance(given[0], Phase)
    values = []
    for one in given if several and isinstance(given, list | tuple) else [given]:
        try:
            values.append(parameter.parse(one))
        except ValueError:
            problems.append(f"{scenario.name}: {name} cannot be {str(one)!r}. Accepted: {parameter.accepted}.")
    return list(dict.fromkeys(values))


def repeated(variants: Sequence[Variant], count: int, jitter: float, seed: int) -> list[Variant]:
    runs = [replace(variant, repeat=number) for variant in variants for number in range(1, count + 1)]
    return [_jittered(variant, jitter, seed) for variant in runs] if jitter else runs


def _jittered(variant: Variant, jitter: float, seed: int) -> Variant:
    delays = {}
    for name, value in variant.params.items():
        parameter = variant.scenario.parameters[name]
        if isinstance(parameter, Seconds) and parameter.jitter:
            # Seeded by the variant, so that selecting or sharding changes nobody's draw.
            draw = random.Random(f"{seed} {variant.id} {name}").uniform(-jitter, jitter)
            delays[name] = round(max(float(value) + draw, 0), 2)
    return replace(variant, jittered=delays)


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard {text}: write it as I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def shard(variants: Sequence[Variant], index: int, count: int) -> tuple[list[Variant], Shard]:
    """Deal the variants out like cards, longest first, so that shards get as many and as long."""
    ids = list({each.id: None for each in sorted(variants, key=lambda each: (-each.expected_seconds, each.id))})
    mine = set(ids[index - 1 :: count])
    return [each for each in variants if each.id in mine], Shard(index=index, count=count, selection=digest(ids))
