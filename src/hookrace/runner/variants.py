"""A variant is a scenario with one value for each parameter. This module makes, repeats and shards variants."""

import itertools
import random
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from hookrace.cluster.settings import ClusterSettings
from hookrace.core.errors import InputError
from hookrace.core.result import Shard, Value
from hookrace.core.scenario_spec.install_orderings import Phase
from hookrace.core.scenario_spec.parameters import Parameter, Seconds
from hookrace.core.scenario_spec.scenario import Scenario, where_raised
from hookrace.install import sharing
from hookrace.install.fingerprint import fingerprint
from hookrace.install.model import Install
from hookrace.install.replay_arguments import replay_arguments
from hookrace.install.subject import Subject
from hookrace.machine.cache import digest
from hookrace.privacy import PrivateValues

# Cached, because the scheduler calls this for every variant, and each call scans the whole install.
_why_not_shared = lru_cache(maxsize=128)(sharing.why_not_shared)


class ReportedAs(NamedTuple):
    """The name of a variant in the result, where that differs from its scenario and parameters."""

    id: str
    scenario: str
    params: Mapping[str, Value]


@dataclass(frozen=True)
class Variant:
    """One run of a scenario, with these parameter values and this subject (the install under test)."""

    scenario: Scenario
    params: Mapping[str, Value]
    subject: Subject = field(default_factory=Subject)
    repeat: int = 1  # the number of this repetition, starting at 1
    # by parameter: the randomized delay that --jitter uses instead of the value in `params`
    jittered_delays: Mapping[str, float] = field(default_factory=dict)
    fixed_parameter_notes: Sequence[str] = ()  # a note for each parameter that cannot apply to the subject
    tag: str = ""  # distinguishes the installs in the variant's id, if one run has several installs
    skip_reason: str | None = None  # why the variant is not run at all
    keep_cluster: bool = False  # If True, the variant gets its own cluster, which is kept for the user to inspect.
    # If True, an install that the API server rejects gives a verdict, and is not treated as invalid input.
    judges_the_install: bool = False
    first_start_seconds: float = 0  # the extra time that this variant needs if it is the first on a new cluster
    command: str = ""  # the command that reproduces the variant, if that is not `hookrace run`
    reported_as: ReportedAs | None = None

    @property
    def id(self) -> str:
        """A unique name in characters that `pytest -k` accepts. It leaves out parameters that have only one value."""
        if self.reported_as:
            return self.reported_as.id
        parts = [self.scenario.name, self.tag] if self.tag else [self.scenario.name]
        for name, value in self.params.items():
            defaults = self.scenario.parameters[name].defaults
            if defaults != (value,):
                is_self_explanatory = isinstance(value, str) and len(defaults) > 1 and value not in ("yes", "no")
                parts.append(str(value) if is_self_explanatory else f"{name}:{value}")
        if self.repeat > 1:
            parts.append(f"run:{self.repeat}")
        return "/".join(parts)

    @property
    def values(self) -> dict[str, Value]:
        """The parameter values that the scenario receives, after --jitter."""
        return {**self.params, **self.jittered_delays}

    @property
    def loaded_install(self) -> Install | None:
        """The subject's install without overrides, or None for the built-in sample webhook.

        All variants of one install return the same object.
        """
        return None if self.subject.is_toy else self.subject.install.without_overrides

    @property
    def install_name(self) -> str:
        install = self.loaded_install
        if install is None:
            return ""
        # An install's name hides the values of --helm-set, so add the tag to distinguish installs that differ only in
        # those values.
        if self.tag and any(release.helm.set_arguments for release in install.releases):
            return f"{install.name} ({self.tag})"
        return install.name

    @property
    def private_values(self) -> PrivateValues:
        install = self.loaded_install
        return install.private_values | install.chart_defaults if install else PrivateValues()

    @property
    def why_not_shared(self) -> str | None:
        """Why the install cannot run beside others on a shared cluster, or None if it can."""
        return _why_not_shared(self.loaded_install) if self.loaded_install else None

    @property
    def needs_own_cluster(self) -> bool:
        """True if the variant needs a cluster to itself."""
        return self.keep_cluster or self.scenario.exclusive or bool(self.why_not_shared)

    @property
    def expected_seconds(self) -> float:
        estimate = self.scenario.expected_seconds
        try:
            return float(estimate(self.values) if callable(estimate) else estimate)
        except Exception as error:  # The estimate may be the user's own function.
            where = where_raised(error, self.scenario.file)
            raise InputError(f"{where}: expected_seconds fails with {error!r}. Make it a number of seconds.") from None

    def arguments(self) -> dict[str, object]:
        """Return the keyword arguments of the scenario's function."""
        arguments = {name: self.scenario.parameters[name].argument(value) for name, value in self.values.items()}
        if self.scenario.takes_subject:
            arguments["subject"] = self.subject
        return arguments

    def outcome_fields(self, settings: ClusterSettings) -> dict[str, object]:
        """Return the fields of the variant's outcome that do not come from the timeline."""
        name = self.reported_as or ReportedAs(self.id, self.scenario.name, self.params)
        return {
            "id": name.id,
            "scenario": name.scenario,
            "install": self.install_name,
            "params": dict(name.params),
            "repeat": self.repeat,
            "jittered": dict(self.jittered_delays),
            "rerun": self.command or self._run_command(settings),
        }

    def _run_command(self, settings: ClusterSettings) -> str:
        words = ["hookrace", "run", self.scenario.target]
        if self.loaded_install:
            paths, flags = replay_arguments(self.loaded_install)
            for path in paths:
                words += ["--install", path]
            words += flags
        for name, value in self.values.items():
            if self.scenario.parameters[name].defaults != (value,):
                words += ["--set", f"{name}={value}"]
        return shlex.join([*words, *settings.flags()])


def parse_assignments(assignments: Iterable[str]) -> dict[str, list[str]]:
    """Parse the NAME=VALUE,VALUE of each --set into the values for each parameter."""
    values: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, given = assignment.partition("=")
        if not name or not equals:
            raise InputError(f"--set {assignment}: write it as NAME=VALUE or NAME=VALUE,VALUE")
        values.setdefault(name.strip().replace("-", "_"), []).extend(given.split(","))
    return values


def expand_to_variants(
    scenarios: Sequence[Scenario], chosen: Mapping[str, object], subject: Subject | None = None
) -> list[Variant]:
    """Return a variant for every combination of values. A chosen value, or list, replaces a parameter's defaults."""
    subject = subject or Subject()
    problems = _unknown_parameters(scenarios, chosen)
    variants = []
    for scenario in scenarios:
        values: dict[str, Sequence[Value]] = {}
        notes = []
        for name, parameter in scenario.parameters.items():
            values[name] = parameter.defaults
            if name in chosen:
                values[name], invalid = _parse_values(parameter, chosen[name])
                problems += [
                    f"{scenario.name}: {name} cannot be {text!r}. Accepted: {parameter.accepted}." for text in invalid
                ]
            reason = why_parameter_is_fixed(parameter, subject)
            if reason and (name in chosen or len(values[name]) > 1):
                values[name] = parameter.defaults[:1]
                notes.append(f"{name} cannot apply to this install, so it is not varied: {reason}.")
        for combination in itertools.product(*values.values()):
            params = dict(zip(values, combination, strict=True))
            variants.append(Variant(scenario, params, subject, fixed_parameter_notes=tuple(notes)))
    if problems:
        raise InputError("\n".join(problems))
    return variants


def why_parameter_is_fixed(parameter: Parameter, subject: Subject) -> str | None:
    """Return why a parameter cannot apply to the subject, and so keeps its first default. None means that it can."""
    return subject.lacks(parameter.needs) if parameter.needs else None


def notes_on_fixed_parameters(variants: Sequence[Variant]) -> list[str]:
    """Return each of the variants' `fixed_parameter_notes` notes once."""
    return list(dict.fromkeys(itertools.chain.from_iterable(variant.fixed_parameter_notes for variant in variants)))


def repeated(variants: Sequence[Variant], count: int, jitter: float, seed: int) -> list[Variant]:
    """Return each variant `count` times, with each of its delays moved at random by up to `jitter` seconds."""
    runs = [replace(variant, repeat=number) for variant in variants for number in range(1, count + 1)]
    return [_jittered(variant, jitter, seed) for variant in runs] if jitter else runs


def parse_shard(text: str) -> tuple[int, int]:
    """Parse the I/N of --shard."""
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {text}: write it as I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def shard(variants: Sequence[Variant], index: int, count: int, settings: object = None) -> tuple[list[Variant], Shard]:
    """Return the variants of one shard, and the record by which its result is merged with the other shards'.

    The variants are assigned round-robin, longest first, so that all shards take about the same time.
    Shards can be merged only if their installs and their `settings` are equal.
    """
    longest_first = sorted(variants, key=lambda variant: (-variant.expected_seconds, variant.id))
    ids = list(dict.fromkeys(variant.id for variant in longest_first))
    selected_ids = set(ids[index - 1 :: count])
    subject_names = sorted({variant.subject.name for variant in variants} - {""})
    record = Shard(index=index, count=count, selection=digest([*ids, *subject_names]))
    installs = dict.fromkeys(variant.loaded_install for variant in variants if variant.loaded_install)
    if installs:
        record.contents = fingerprint(list(installs), settings)
    return [variant for variant in variants if variant.id in selected_ids], record


def _unknown_parameters(scenarios: Sequence[Scenario], chosen: Mapping[str, object]) -> list[str]:
    """Return an error message for each name in `chosen` that is not a parameter of any of the scenarios."""
    known = dict.fromkeys(itertools.chain.from_iterable(scenario.parameters for scenario in scenarios))
    scenario_names = ", ".join(scenario.name for scenario in scenarios)
    accepted = ", ".join(known) or "none"
    return [f"{scenario_names} has no parameter {name}. Accepted: {accepted}." for name in chosen if name not in known]


def _parse_values(parameter: Parameter, given: object) -> tuple[list[Value], list[str]]:
    """Parse the given values. Return the valid values without duplicates, and the text of each invalid value."""
    candidates = [given]
    # A list of phases is one value: an install ordering.
    if isinstance(given, list | tuple) and given and not isinstance(given[0], Phase):
        candidates = list(given)
    values = []
    invalid = []
    for candidate in candidates:
        try:
            values.append(parameter.parse(candidate))
        except ValueError:
            invalid.append(str(candidate))
    return list(dict.fromkeys(values)), invalid


def _jittered(variant: Variant, jitter: float, seed: int) -> Variant:
    delays = {}
    for name, value in variant.params.items():
        parameter = variant.scenario.parameters[name]
        if (
            isinstance(parameter, Seconds)
            and parameter.jitter
            and not why_parameter_is_fixed(parameter, variant.subject)
        ):
            # Each variant has its own seed, so that selecting or sharding variants does not change its delays.
            offset = random.Random(f"{seed} {variant.id} {name}").uniform(-jitter, jitter)
            delays[name] = round(max(float(value) + offset, 0), 2)
    return replace(variant, jittered_delays=delays)
