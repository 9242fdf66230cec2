"""A variant is a scenario with one value for each parameter."""

import itertools
import random
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hookrace.cluster.settings import Settings
from hookrace.core.errors import InputError
from hookrace.core.result import Shard, Value
from hookrace.core.scenario_spec.install_orderings import Phase
from hookrace.core.scenario_spec.parameters import Parameter, Seconds
from hookrace.core.scenario_spec.scenario import Scenario, where_raised
from hookrace.install.fingerprint import fingerprint
from hookrace.install.subject import Subject
from hookrace.machine.cache import digest
from hookrace.privacy import PrivateValues


class ReportedAs(NamedTuple):
    """The name of a variant in the result, where that differs from its scenario and parameters."""

    id: str
    scenario: str
    params: Mapping[str, Value]


@dataclass(frozen=True)
class Variant:
    scenario: Scenario
    params: Mapping[str, Value]
    subject: Subject = field(default_factory=Subject)
    repeat: int = 1
    jittered: Mapping[str, float] = field(default_factory=dict)
    not_varied: Sequence[str] = ()  # a note for each axis that cannot apply to the subject
    tag: str = ""  # tells installs apart, where one run has several
    skipped: str | None = None  # why it is not run at all
    keep: bool = False  # its cluster is its own, and is left as the scenario left it
    judges_the_install: bool = False  # so one that the API server rejects is a result, and no bad input
    first_start_seconds: float = 0  # how much longer it takes if it must install, beyond what any other would
    command: str = ""  # how to run it again, if not with `hookrace run`
    reported_as: ReportedAs | None = None

    @property
    def id(self) -> str:
        """Names each parameter that could be otherwise, in characters that `pytest -k` accepts."""
        if self.reported_as:
            return self.reported_as.id
        parts = [self.scenario.name, self.tag] if self.tag else [self.scenario.name]
        for name, value in self.params.items():
            defaults = self.scenario.parameters[name].defaults
            if defaults != (value,):
                speaks_for_itself = isinstance(value, str) and len(defaults) > 1 and value not in ("yes", "no")
                parts.append(str(value) if speaks_for_itself else f"{name}:{value}")
        if self.repeat > 1:
            parts.append(f"run:{self.repeat}")
        return "/".join(parts)

    @property
    def values(self) -> dict[str, Value]:
        return {**self.params, **self.jittered}

    @property
    def install(self) -> str:
        """Its name leaves out the values of --helm-set, so only the tag tells two that differ in those apart."""
        if not (files := self.subject.files):
            return ""
        return (
            f"{files.name} ({self.tag})" if self.tag and any(each.helm.sets for each in files.releases) else files.name
        )

    @property
    def private_values(self) -> PrivateValues:
        files = self.subject.files
        return files.private_values | files.chart_defaults if files else PrivateValues()

    @property
    def why_not_shared(self) -> str | None:
        files = self.subject.files
        return files.why_not_shared if files else None

    @property
    def exclusive(self) -> bool:
        return self.keep or self.scenario.exclusive or bool(self.why_not_shared)

    @property
    def expected_seconds(self) -> float:
        estimate = self.scenario.expected_seconds
        try:
            return float(estimate(self.values) if callable(estimate) else estimate)
        except Exception as error:
            where = where_raised(error, self.scenario.file)
            raise InputError(f"{where}: expected_seconds fails with {error!r}. Make it a number of seconds.") from None

    def arguments(self) -> dict[str, object]:
        arguments = {name: self.scenario.parameters[name].argument(value) for name, value in self.values.items()}
        return arguments | {"subject": self.subject} if self.scenario.takes_subject else arguments

    def identity(self, settings: Settings) -> dict[str, object]:
        """The fields of its outcome that do not come from the timeline."""
        return {
            "id": self.id,
            "scenario": self.reported_as.scenario if self.reported_as else self.scenario.name,
            "install": self.install,
            "params": dict(self.reported_as.params if self.reported_as else self.params),
            "repeat": self.repeat,
            "jittered": dict(self.jittered),
            "rerun": self.command or self._rerun(settings),
        }

    def _rerun(self, settings: Settings) -> str:
        words = ["hookrace", "run", self.scenario.target]
        if files := self.subject.files:
            paths, flags = files.for_a_replay
            words += [word for path in paths for word in ("--install", path)] + flags
        for name, value in self.values.items():
            if self.scenario.parameters[name].defaults != (value,):
                words += ["--set", f"{name}={value}"]
        return shlex.join([*words, *settings.flags()])


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, given = assignment.partition("=")
        if not name or not equals:
            raise InputError(f"--set {assignment}: write it as NAME=VALUE or NAME=VALUE,VALUE")
        values.setdefault(name.strip().replace("-", "_"), []).extend(given.split(","))
    return values


def expand(
    scenarios: Sequence[Scenario], chosen: Mapping[str, object], subject: Subject | None = None
) -> list[Variant]:
    """Every combination. A chosen value, or list of them, replaces that parameter's defaults."""
    known = dict.fromkeys(name for each in scenarios for name in each.parameters)
    names = ", ".join(each.name for each in scenarios)
    problems = [
        f"{names} has no parameter {name}. Accepted: {', '.join(known) or 'none'}."
        for name in chosen
        if name not in known
    ]
    variants, subject = [], subject or Subject()
    for each in scenarios:
        columns, notes = {name: _values(each, name, chosen, problems) for name in each.parameters}, []
        for name, parameter in each.parameters.items():
            if (why := why_fixed(parameter, subject)) and (name in chosen or len(columns[name]) > 1):
                columns[name] = parameter.defaults[:1]
                notes.append(f"{name} cannot apply to this install, so it is not varied: {why}.")
        rows = [dict(zip(columns, row, strict=True)) for row in itertools.product(*columns.values())]
        variants += [Variant(each, row, subject, not_varied=tuple(notes)) for row in rows]
    if problems:
        raise InputError("\n".join(problems))
    return variants


def why_fixed(parameter: Parameter, subject: Subject) -> str | None:
    return subject.lacks(parameter.needs) if parameter.needs else None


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
        if isinstance(parameter, Seconds) and parameter.jitter and not why_fixed(parameter, variant.subject):
            # Seeded by the variant, so that selecting or sharding changes nobody's draw.
            draw = random.Random(f"{seed} {variant.id} {name}").uniform(-jitter, jitter)
            delays[name] = round(max(float(value) + draw, 0), 2)
    return replace(variant, jittered=delays)


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--shard {text}: write it as I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def shard(variants: Sequence[Variant], index: int, count: int, settings: object = None) -> tuple[list[Variant], Shard]:
    """Deal the variants out like cards, longest first, so that shards get as many and as long."""
    ids = list({each.id: None for each in sorted(variants, key=lambda each: (-each.expected_seconds, each.id))})
    mine = set(ids[index - 1 :: count])
    installs = sorted({each.subject.name for each in variants} - {""})
    part = Shard(index=index, count=count, selection=digest([*ids, *installs]))
    if read := dict.fromkeys(filter(None, (each.subject.files for each in variants))):
        part.contents = fingerprint(list(read), settings)
    return [each for each in variants if each.id in mine], part
