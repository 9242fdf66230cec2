"""`Config`: every option of hookrace, declared once.

To add an option, add a field here and read it where it is needed. The flags, the settings of hookrace.toml, the
arguments of the pytest fixture and marker, the inputs of the GitHub Action and the commands that reproduce a run
are all generated from these declarations. Then run `python scripts/action_inputs.py` to update action.yml.

Write each help text for a reader who has seen nothing else: say what the option does, which values it takes, and
what the default is.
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

# Groups of commands. The first argument of each `Flag` lists the commands that accept the flag.
_CHECK = (Command.CHECK,)
_RUN = (Command.RUN,)
_SWEEP = (Command.SWEEP,)
_SCENARIOS = (Command.RUN, Command.SWEEP)
_TESTS = (Command.CHECK, Command.RUN, Command.SWEEP)  # the commands that test an install
_CLUSTERS = (*_TESTS, Command.DOCTOR, Command.UP)  # the commands that take cluster options


@dataclass(frozen=True, kw_only=True)
class Config:
    """The options of one run, whether they come from flags, settings, fixture arguments or Action inputs."""

    # What is installed.

    manifests: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _CHECK,
                "PATH|-...",
                "What to install: manifest files, folders of manifests, a kustomization, a Helm chart or a chart's "
                "URL. Use - for standard input. Default: the manifests or [[release]] tables in the settings file.",
                positional=True,
            ),
            Flag(
                _SCENARIOS,
                "PATH|-",
                "Run the scenario on your own install: manifest files, a folder of manifests, a kustomization, a "
                "Helm chart or a chart's URL. Use - for standard input. Default: the built-in sample webhook.",
                name="install",
            ),
            paths=Paths.ALWAYS,
            replay=Replay.OMIT,  # the code that builds the command adds these paths itself
        ),
    ] = ()
    probe: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "FILE",
                "A manifest file with objects to send to your webhooks as dry-run test requests. Use it when "
                "hookrace cannot generate an object that a webhook matches. Default: only test requests that "
                "hookrace generates.",
            ),
            paths=Paths.ALWAYS,
            keyword="probes",
        ),
    ] = ()
    workload: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(
                _SCENARIOS,
                "FILE",
                "A manifest file with a test app to deploy beside your install, so that the webhooks have requests "
                "to admit. Requires --install. Default: objects that hookrace generates to match the webhooks' "
                "rules.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = None
    then: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _CHECK,
                "PATH",
                "Manifests to apply in a later step, once the webhook servers installed before them are ready and "
                "their webhooks answer. Several steps are applied in the order given. Default: no later steps.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = ()
    from_: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _CHECK,
                "PATH|git:REF",
                "The earlier version of your install, which the upgrade situation installs first and upgrades from: "
                "manifests, a chart, a chart's URL, git:REF for the same paths at a git tag, branch or commit, or "
                "git:latest for the newest release tag before this commit. Default: upgrade from the current version "
                "to itself.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = ()
    image: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "NAME|ARCHIVE",
                "A container image of your install to run for real: the name of an image in your container engine, "
                "or an archive from `docker save`. Default: unless --pull is given, each container is replaced by a "
                "stand-in, a small program that imitates a webhook server.",
            ),
            paths=Paths.IF_THEY_EXIST,
            keyword="images",
        ),
    ] = ()
    registered: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(
                _CHECK,
                "FILE",
                "A manifest file with the webhook configurations that your server creates at run time. Needed if "
                "they are not in your manifests and the real image does not run. Default: none.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = None
    tool: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "NAME",
                "The tool that you deploy with, which decides how objects are applied, upgraded and deleted. "
                "Default: helm for a chart, otherwise kubectl.",
            ),
        ),
    ] = None
    chart_version: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "VERSION",
                "The version to download of a Helm chart that is given as a URL, such as 2.0.0. Not needed if the URL "
                "ends in :VERSION. Default: the latest version.",
            ),
        ),
    ] = None
    namespace: Annotated[
        str,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "NS",
                "The namespace for objects that do not set metadata.namespace, and for a Helm release. Default: the "
                "namespace named default.",
            ),
        ),
    ] = "default"
    values: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "FILE",
                "A values file for the Helm chart, as for `helm install --values`. Default: the chart's own values.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = ()
    helm_set: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "KEY=VALUE",
                "Set one value of the Helm chart, as for `helm install --set`. Overrides --values. Default: none.",
            ),
            private=True,
        ),
    ] = field(default=(), repr=False)
    release: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(_TESTS, "NAME", "The Helm release name to install the chart under. Default: the name `release`."),
        ),
    ] = None
    helm_bin: Annotated[
        str | None,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS, "PATH", "The path of the helm executable to use. Default: the Helm version that hookrace pins."
            ),
            paths=Paths.IF_THEY_EXIST,
        ),
    ] = None
    pull: Annotated[
        bool,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "",
                "Pull every container image of your install from its registry, and run the real images. Default: "
                "off, so each container without --image is replaced by a stand-in, a small program that imitates a "
                "webhook server.",
                negatable=True,
            ),
        ),
    ] = False
    skip_release: Annotated[
        Strings,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "GLOB",
                "Leave out the releases whose name matches, such as 'monitoring-*', and the releases that they "
                "declare. Their sources are not fetched, and the report lists them as not tested. Default: none.",
            ),
        ),
    ] = ()
    offline: Annotated[
        bool,
        Option(
            Topic.INSTALL,
            Flag(
                _TESTS,
                "",
                "Fetch no chart or repository, and use only the cache and the [sources] table of the settings file. "
                "Default: off, so remote charts and repositories are fetched with your own logins.",
                negatable=True,
            ),
        ),
    ] = False

    # How it is checked.

    dry_run: Annotated[
        bool,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "",
                "Start no cluster. Show what a check would install, assume and run, and the findings that can be read "
                "from the manifests. Default: off.",
                negatable=True,
            ),
        ),
    ] = False

    only: Annotated[
        Strings,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "SITUATION,...",
                "The situations to run, separated by commas. A situation is one routine cluster event, such as a "
                "rollout or a node drain. Default: all situations.",
            ),
        ),
    ] = ()
    platform: Annotated[
        Strings,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "NAME",
                "What you deploy to: aks, gke, eks-overlay (EKS with an overlay network), istio (a mesh with strict "
                "mutual TLS) or none. Enables warnings about problems that occur only there. "
                "Default: none, or aks if --only names enforcer.",
            ),
        ),
    ] = ()
    nodes: Annotated[
        int | None,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "N",
                "The number of worker nodes, from 1. The workers are spread over zones. Situations that lose a node "
                "need this option. Default: a single node that runs the control plane and all pods.",
            ),
        ),
    ] = None
    # The command that reproduces a finding omits --shard. If the settings file sets a shard, `replay_flags` overrides
    # it with 1/1.
    shard: Annotated[
        str | None,
        Option(
            Topic.CHECK,
            Flag(
                (*_CHECK, *_RUN),
                "I/N",
                "Split the run into N parts of similar duration and run only part I, such as 2/4. Use it for parallel "
                "CI jobs, and merge their results with `hookrace report`. Default: run everything.",
            ),
            replay=Replay.OMIT,
        ),
    ] = None
    prove_fixes: Annotated[
        bool,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "",
                "Apply the suggested fixes to a copy of your files and run the check again, to confirm that each "
                "finding disappears. Your files are not changed. Default: off.",
                negatable=True,
            ),
            replay=Replay.OMIT_UNLESS_SWITCHED_OFF,
        ),
    ] = False
    keep_cluster: Annotated[
        bool,
        Option(
            Topic.CHECK,
            Flag(
                _CHECK,
                "",
                "Leave a cluster running that shows the most severe finding, so that you can inspect it with "
                "kubectl. `hookrace down` deletes it. Default: off.",
                negatable=True,
            ),
            Flag(
                _SCENARIOS,
                "",
                "Leave the cluster running so that later runs can reuse it. `hookrace down` deletes it. Default: off.",
            ),
            replay=Replay.OMIT_UNLESS_SWITCHED_OFF,
        ),
    ] = False

    # Which variants of which scenarios run.

    scenarios: Annotated[
        Strings,
        Option(
            Topic.SCENARIOS,
            Flag(
                _RUN,
                "SCENARIO|FILE.py...",
                "The scenarios to run: names from `hookrace list`, or Python files that define scenarios.",
                positional=True,
                required=True,
            ),
        ),
    ] = ()
    swept_scenario: Annotated[
        str,
        Option(
            Topic.SCENARIOS,
            Flag(
                _SWEEP,
                "SCENARIO",
                "The scenario to run: a name from `hookrace list`, or FILE.py:NAME for a scenario in a Python file.",
                positional=True,
                required=True,
            ),
        ),
    ] = ""
    vary: Annotated[
        str,
        Option(
            Topic.SCENARIOS,
            Flag(
                _SWEEP,
                "NAME=LO..HI",
                "The duration parameter to vary, with its lowest and highest value, such as cert_lag=0..40. Plain "
                "numbers are seconds. `hookrace list` shows each scenario's parameters.",
                required=True,
            ),
        ),
    ] = ""
    resolution: Annotated[
        str,
        Option(
            Topic.SCENARIOS,
            Flag(
                _SWEEP,
                "DURATION",
                "How precisely to locate each change of verdict, as a duration such as 2, 2s or 500ms. Default: 1/64 "
                "of the --vary range.",
            ),
        ),
    ] = "0"
    set: Annotated[
        Strings,
        Option(
            Topic.SCENARIOS,
            Flag(
                _SCENARIOS,
                "NAME=V[,V...]",
                "The values to run for one parameter of the scenario, such as failure_policy=Fail,Ignore. Every "
                "combination of values runs as one variant. Default: the values that `hookrace list` shows.",
            ),
        ),
    ] = ()
    repeat: Annotated[
        int,
        Option(
            Topic.SCENARIOS,
            Flag(
                _RUN,
                "N",
                "Run each variant (combination of parameter values) N times, and report how often each verdict "
                "occurs. Default: 1.",
                minimum=1,
                maximum=10_000,
            ),
        ),
    ] = 1
    jitter: Annotated[
        str,
        Option(
            Topic.SCENARIOS,
            Flag(
                _RUN,
                "DURATION",
                "Lengthen or shorten each of the scenario's delays by a random amount, up to this duration, such as 2, "
                "2s or 500ms. Default: 0, so delays are exact.",
            ),
        ),
    ] = "0"
    seed: Annotated[
        int | None,
        Option(
            Topic.SCENARIOS,
            Flag(
                _RUN,
                "N",
                "The random seed for --jitter, an integer. Pass the seed that an earlier run printed to get the same "
                "delays again. Default: a new random seed.",
            ),
        ),
    ] = None
    jobs: Annotated[
        int | None,
        Option(
            Topic.SCENARIOS,
            Flag(
                _SCENARIOS,
                "N",
                "The maximum number of variants (combinations of parameter values) that run at the same time. Default: "
                "16 per CPU core, at most 64, and fewer if the machine lacks the resources.",
                minimum=1,
            ),
            Flag(
                _CHECK,
                "N",
                "The maximum number of clusters that run at the same time. Each needs about 1 GB of memory. Default: "
                "one more than the CPU cores, at most 4, and fewer if the container engine's machine lacks the "
                "resources.",
                minimum=1,
            ),
            replay=Replay.OMIT,
        ),
    ] = None

    # The cluster.

    kubernetes_version: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(
                _CLUSTERS,
                "MINOR",
                "The Kubernetes minor version of the test cluster, from 1.29 to 1.37. Default: the version in "
                "--kind-image if that is given, otherwise 1.34.",
            ),
        ),
    ] = None
    kind_image: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(
                _CLUSTERS,
                "IMAGE",
                "The kind node image for the test cluster: an image name, or `local` to build an image on this "
                "machine. Default: the pinned kindest/node image for the Kubernetes version. An image is built "
                "instead if that pull fails, or if hookrace runs its own Podman.",
            ),
        ),
    ] = None
    kind_bin: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(
                _CLUSTERS,
                "PATH",
                "The path of the kind executable to use. Default: the kind version that hookrace pins.",
            ),
            paths=Paths.IF_THEY_EXIST,
        ),
    ] = None
    kind_kubectl_bin: Annotated[
        str | None,
        Option(
            Topic.CLUSTER,
            Flag(
                _CLUSTERS,
                "PATH",
                "The path of the kubectl executable to use. Default: the kubectl version that hookrace pins.",
            ),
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
                "Whether the API server calls a webhook's pod IPs directly (its --enable-aggregator-routing "
                "flag). When off, calls go to the Service's cluster IP through kube-proxy. Default: on.",
                negatable=True,
            ),
        ),
    ] = True

    # The reports and the exit status.

    fail_on: Annotated[
        str | None,
        Option(
            Topic.OUTPUT,
            Flag(
                _CHECK,
                "SEVERITY",
                "Exit with status 1 if a finding has this severity or a higher one: info, warning, error or never. "
                "Default: error.",
            ),
            Flag(
                _RUN,
                "VERDICT",
                "Exit with status 1 if a variant has this verdict or a worse one. From mildest to worst: delayed, "
                "degraded, stuck or error. Default: no verdict causes status 1.",
            ),
        ),
    ] = None
    out: Annotated[
        str,
        Option(
            Topic.OUTPUT,
            Flag(
                (*_TESTS, Command.REPORT),
                "DIR",
                "The folder to write result.json and the reports to. Default: hookrace-out.",
            ),
            paths=Paths.ALWAYS,
        ),
    ] = "hookrace-out"
    verbose: Annotated[
        bool,
        Option(
            Topic.OUTPUT,
            Flag(
                (*_CHECK, Command.REPORT),
                "",
                "Also print info findings in full, each situation's verdict, what hookrace substituted, which webhooks "
                "were called, and timings. Default: off.",
                short="v",
            ),
        ),
    ] = False

    # The settings file. After it is read, these two fields hold what a command needs to read the same settings again.

    config: Annotated[
        str | None,
        Option(
            Topic.SETTINGS,
            Flag(
                _CHECK,
                "FILE",
                "The TOML settings file to read. Flags override its settings. Default: hookrace.toml, or the "
                "[tool.hookrace] table of pyproject.toml, in the current folder.",
            ),
            Flag(
                _SCENARIOS,
                "FILE",
                "A TOML settings file whose [[release]] tables list the charts and manifests to install. Use it "
                "instead of --install for an install with several releases. Default: no settings file is read.",
            ),
        ),
    ] = None
    profile: Annotated[
        Strings,
        Option(
            Topic.SETTINGS,
            Flag(
                _CHECK,
                "NAME",
                "Check only this profile, which is a [profile.NAME] table in the settings file. Default: every profile "
                "in the file.",
            ),
        ),
    ] = ()

    # These fields come from tables in the settings file, and have no flag.

    releases: tuple[Release, ...] = field(default=(), hash=False)  # empty if `manifests` are given
    sources: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)  # a remote URL -> a local path
    accepted: tuple[AcceptedFinding, ...] = ()
    all_profiles: Strings = ()  # every profile of the file, whether it runs or not
    # The option values from the settings file and the profile, before flags overrode them.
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
        """The lowest severity at which a finding fails a check, or "never"."""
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
        value_type, *_ = get_args(annotation) or [annotation]  # unwraps `str | None` and `tuple[str, ...]` to `str`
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

    An option may be given by its keyword (`images`), a path may be a `Path`, and a list may be a single value.
    None and an empty list mean that the option was not given, and are left out.
    """
    options_by_name = {}
    for option in option_fields():
        options_by_name[option.name] = options_by_name[option.keyword] = option
    values: dict[str, Any] = {}
    for name, value in arguments.items():
        if value is None:
            continue
        if name == "releases":
            values[name] = tuple(value)
        elif name == "sources":
            values[name] = {url: as_string(path) for url, path in value.items()}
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
