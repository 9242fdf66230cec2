"""`Config`: every option of hookrace, declared once.

To add an option, add a field here and read it where it is needed. The flags, the settings of hookrace.toml, the
arguments of the pytest fixture and marker, the inputs of the GitHub Action and the replay commands all follow from
these declarations. Then run `python scripts/action_inputs.py`, which rewrites the inputs in action.yml.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Annotated, Any, Self, get_args, get_origin

from hookrace.core.config.accepted import AcceptedFinding
from hookrace.core.config.option import Command, Flag, Option, OptionField, Paths, Replay, Topic
from hookrace.core.config.release import Release
from hookrace.core.config.values import as_string, as_strings, one_of
from hookrace.core.result import SEVERITIES

Strings = tuple[str, ...]

# Each flag names the commands that take it.
_CHECK = (Command.CHECK,)
_RUN = (Command.RUN,)
_SWEEP = (Command.SWEEP,)
_SCENARIOS = (Command.RUN, Command.SWEEP)
_TESTS = (Command.CHECK, Command.RUN, Command.SWEEP)  # those that test an install
_CLUSTERS = (*_TESTS, Command.DOCTOR, Command.UP)  # those that need to know how a cluster is made


@dataclass(frozen=True, kw_only=True)
class Config:
    """All that the user has chosen for one run, whether by flags, settings, fixture arguments or Action inputs."""

    # What is installed.

    manifests: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(_CHECK, "PATH|-...", "Files, folders, a kustomization, or a chart or its URL.", positional=True),
            Flag(
                _SCENARIOS, "PATH|-", "Run on your own install, as `check` reads it, and not the toy.", name="install"
            ),
            paths=Paths.ALWAYS,
            replay=Replay.OMIT,  # each command places its paths itself
        ),
    ] = ()
    probe: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(_TESTS, "FILE", "Objects of your own to probe with."),
            paths=Paths.ALWAYS,
            keyword="probes",
        ),
    ] = ()
    workload: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(_SCENARIOS, "FILE", "What to deploy beside the install. Default: made from the probes."),
            paths=Paths.ALWAYS,
        ),
    ] = None
    then: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(_CHECK, "PATH", "A part of the install that is applied once the rest is up."),
            paths=Paths.ALWAYS,
        ),
    ] = ()
    from_: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(_CHECK, "PATH|git:REF", "The release to upgrade from. Default: this one."),
            paths=Paths.ALWAYS,
        ),
    ] = ()
    image: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(_TESTS, "NAME|ARCHIVE", "Run this image, and not the stand-in."),
            paths=Paths.IF_THEY_EXIST,
            keyword="images",
        ),
    ] = ()
    registered: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(_CHECK, "FILE", "The configurations that the server registers for itself."),
            paths=Paths.ALWAYS,
        ),
    ] = None
    tool: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(_TESTS, "NAME", "The tool that installs it. Default: helm for a chart, or else kubectl."),
        ),
    ] = None
    chart_version: Annotated[
        str | None,
        Option(Topic.INSTALL, Flag(_TESTS, "VERSION", "The version of a chart that is given by its URL.")),
    ] = None
    namespace: Annotated[
        str,
        Option(Topic.INSTALL, Flag(_TESTS, "NS", "The namespace for the install's objects that name none.")),
    ] = "default"
    values: Annotated[
        Strings,
        Option(Topic.INSTALL, Flag(_TESTS, "FILE", "A chart's values file, as for helm."), paths=Paths.ALWAYS),
    ] = ()
    helm_set: Annotated[
        Strings,
        Option(Topic.INSTALL, Flag(_TESTS, "KEY=VALUE", "A chart's value, as for helm's --set."), private=True),
    ] = field(default=(), repr=False)
    release: Annotated[
        str | None,
        Option(Topic.INSTALL, Flag(_TESTS, "NAME", "The name of a chart's release. Default: release.")),
    ] = None
    helm_bin: Annotated[
        str | None,
        Option(
            Topic.INSTALL, Flag(_TESTS, "PATH", "A helm to use instead of the pinned one."), paths=Paths.IF_THEY_EXIST
        ),
    ] = None
    pull: Annotated[
        bool,
        Option(
            Topic.INSTALL,
            Flag(_TESTS, "", "Pull every image of the install, and run them all for real.", negatable=True),
        ),
    ] = False

    # How it is checked.

    only: Annotated[
        Strings,
        Option(Topic.CHECK, Flag(_CHECK, "SITUATION,...", "The situations to run. Default: all of them.")),
    ] = ()
    platform: Annotated[
        Strings,
        Option(Topic.CHECK, Flag(_CHECK, "NAME", "aks or gke, to warn of what matters only there, or none.")),
    ] = ()
    nodes: Annotated[
        int | None,
        Option(Topic.CHECK, Flag(_CHECK, "N", "Run on N workers, in different zones. Default: one node for all.")),
    ] = None
    # A replay omits it, and `replay_flags` cancels one that the settings file gives.
    shard: Annotated[
        str | None,
        Option(Topic.CHECK, Flag((*_CHECK, *_RUN), "I/N", "Run only the I-th of N equal parts."), replay=Replay.OMIT),
    ] = None
    prove_fixes: Annotated[
        bool,
        Option(
            Topic.CHECK,
            Flag(_CHECK, "", "Check again, with the fixes applied.", negatable=True),
            replay=Replay.OMIT_UNLESS_SWITCHED_OFF,
        ),
    ] = False
    keep_cluster: Annotated[
        bool,
        Option(
            Topic.CHECK,
            Flag(_CHECK, "", "Leave the worst finding's cluster to look at.", negatable=True),
            Flag(_SCENARIOS, "", "Keep the cluster for later runs, as `hookrace up` does."),
            replay=Replay.OMIT_UNLESS_SWITCHED_OFF,
        ),
    ] = False

    # Which variants of which scenarios run.

    scenarios: Annotated[
        Strings,
        Option(
            Topic.SCENARIOS,
            Flag(_RUN, "SCENARIO|FILE.py...", "Scenario names or Python files.", positional=True, required=True),
        ),
    ] = ()
    swept_scenario: Annotated[
        str,
        Option(Topic.SCENARIOS, Flag(_SWEEP, "SCENARIO", "The scenario to sweep.", positional=True, required=True)),
    ] = ""
    vary: Annotated[
        str,
        Option(Topic.SCENARIOS, Flag(_SWEEP, "NAME=LO..HI", "The duration to vary, and its range.", required=True)),
    ] = ""
    resolution: Annotated[
        str,
        Option(Topic.SCENARIOS, Flag(_SWEEP, "DURATION", "How closely to find an edge. Default: 1/64 of the range.")),
    ] = "0"
    set: Annotated[
        Strings,
        Option(Topic.SCENARIOS, Flag(_SCENARIOS, "NAME=V[,V...]", "Replace a parameter's values.")),
    ] = ()
    repeat: Annotated[
        int,
        Option(
            Topic.SCENARIOS,
            Flag(_RUN, "N", "Run each variant N times, and report rates. Default: 1.", minimum=1, maximum=10_000),
        ),
    ] = 1
    jitter: Annotated[
        str,
        Option(Topic.SCENARIOS, Flag(_RUN, "DURATION", "Move each delay by up to this much, either way.")),
    ] = "0"
    seed: Annotated[
        int | None,
        Option(Topic.SCENARIOS, Flag(_RUN, "N", "Replay the --jitter of an earlier run.")),
    ] = None
    jobs: Annotated[
        int | None,
        Option(Topic.SCENARIOS, Flag(_SCENARIOS, "N", "Variants at a time. Default: 16 a core.", minimum=1)),
    ] = None

    # The cluster.

    kubernetes_version: Annotated[
        str | None,
        Option(Topic.CLUSTER, Flag(_CLUSTERS, "MINOR", "1.29 to 1.37. Default: that of --kind-image, or 1.34.")),
    ] = None
    kind_image: Annotated[
        str | None,
        Option(Topic.CLUSTER, Flag(_CLUSTERS, "IMAGE", "A node image, or 'local' to build one.")),
    ] = None
    kind_bin: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(_CLUSTERS, "PATH", "A kind to use instead of the pinned one."),
            paths=Paths.IF_THEY_EXIST,
        ),
    ] = None
    kind_kubectl_bin: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(_CLUSTERS, "PATH", "A kubectl to use instead of the pinned one."),
            paths=Paths.IF_THEY_EXIST,
        ),
    ] = None
    aggregator_routing: Annotated[
        bool,
        Option(
            Topic.CLUSTER,
            Flag(
                (*_SCENARIOS, Command.UP),
                "",
                "Whether the API server calls a webhook's pods directly (the default), or through kube-proxy.",
                negatable=True,
            ),
        ),
    ] = True

    # The reports and the exit status.

    fail_on: Annotated[
        str | None,
        Option(
            Topic.OUTPUT,
            Flag(_CHECK, "SEVERITY", "Exit 1 at this severity: info, warning, error or never. Default: error."),
            Flag(_RUN, "VERDICT", "Exit 1 at this verdict or a worse one."),
        ),
    ] = None
    out: Annotated[
        str,
        Option(
            Topic.OUTPUT,
            Flag((*_TESTS, Command.REPORT), "DIR", "Where result.json and the reports go. Default: hookrace-out."),
            paths=Paths.ALWAYS,
        ),
    ] = "hookrace-out"
    verbose: Annotated[
        bool,
        Option(Topic.OUTPUT, Flag((*_CHECK, Command.REPORT), "", "Show all, and not only the findings.", short="v")),
    ] = False

    # The settings file. Once it is read, these two hold what a replay needs to read the same settings again.

    config: Annotated[
        str | None,
        Option(
            Topic.SETTINGS,
            Flag(_CHECK, "FILE", "The settings file. Default: hookrace.toml, or else pyproject.toml."),
            Flag(_SCENARIOS, "FILE", "Run on the [[release]] tables of this settings file."),
        ),
    ] = None
    profile: Annotated[
        Strings,
        Option(Topic.SETTINGS, Flag(_CHECK, "NAME", "Only this profile of the settings. Default: all of them.")),
    ] = ()

    # These come from the settings file's tables, and have no flag.

    releases: tuple[Release, ...] = field(default=(), hash=False)  # empty if `manifests` are given
    accepted: tuple[AcceptedFinding, ...] = ()
    all_profiles: Strings = ()  # every profile of the file, whether it runs or not
    # The options that the file and the profile gave, before any flag replaced them.
    file_values: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Self:
        """Build a Config from Python arguments, without reading a settings file. See `normalize_arguments`."""
        return cls(**normalize_arguments(arguments))

    @property
    def profile_name(self) -> str:
        """The profile that this Config was resolved for. It is empty if the settings have no profiles."""
        return self.profile[0] if self.profile else ""

    @property
    def failing_severity(self) -> str:
        """The severity from which a finding fails a check, or "never"."""
        if self.fail_on is None:
            return "error"
        return one_of("--fail-on", self.fail_on, (*SEVERITIES, "never"))


@cache
def option_fields() -> tuple[OptionField, ...]:
    """Return every option of `Config`, in the order of declaration."""
    options = []
    for config_field in fields(Config):
        if get_origin(config_field.type) is not Annotated:
            continue
        annotation, option = get_args(config_field.type)
        value_type, *_ = get_args(annotation) or [annotation]  # `str` of `str | None` and of `tuple[str, ...]`
        options.append(
            OptionField(
                name=config_field.name,
                keyword=option.keyword or config_field.name,
                value_type=value_type,
                is_repeatable=annotation == Strings,
                default=config_field.default,
                topic=option.topic,
                flags=option.flags,
                paths=option.paths,
                replay=option.replay,
                private=option.private,
            )
        )
    return tuple(options)


def normalize_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Turn Python arguments or parsed flags into values for the fields of `Config`.

    An option may go by its keyword (`images`), a path may be a `Path`, and one value may stand for a list of one.
    None and an empty list mean that the option was not given, and are left out.
    """
    options_by_name = {}
    for option in option_fields():
        options_by_name[option.name] = options_by_name[option.keyword] = option
    values = {}
    for name, value in arguments.items():
        if value is None:
            continue
        if name == "releases":
            values[name] = tuple(value)
        elif name in options_by_name:
            option = options_by_name[name]
            values[option.name] = _normalize_value(option, value)
        else:
            raise TypeError(f"unexpected keyword argument {name!r}")
    return {name: value for name, value in values.items() if value != ()}


def _normalize_value(option: OptionField, value: Any) -> Any:
    if option.is_repeatable:
        return as_strings(value)
    return as_string(value) if option.value_type is str else value
