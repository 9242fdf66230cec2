"""Turns the options of a `Config` into one `ReleaseSpec` for each release that the user names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.config import Config, Release, as_string, as_strings
from hookrace.core.errors import InputError
from hookrace.install.git_history.checkout import GIT_PREFIX
from hookrace.install.saved_inputs import expand_helm_sets
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.installers.sources.unavailable import SourcesUnavailable
from hookrace.installers.tools import parse_tool_name
from hookrace.machine.node_image import resolve_kubernetes_version


def release_specs(config: Config) -> list[ReleaseSpec]:
    """Return a spec for each [[release]] table, or a single unnamed spec if the user passed paths instead."""
    if config.manifests and config.releases:
        raise InputError(
            "give either paths or [[release]] tables, not both. To test both, put the paths into a [[release]] table "
            "of their own."
        )
    if not config.manifests and not config.releases:
        raise InputError(
            "an install needs at least one path (a file, a folder, a kustomization or a chart), or a [[release]] table "
            "in the settings."
        )
    kubernetes = resolve_kubernetes_version(config.kubernetes_version, config.kind_image)
    from_flags = ReleaseSpec(
        helm=HelmOptions(
            values_files=config.values,
            set_arguments=expand_helm_sets(config.helm_set),
            release_name=config.release,
            binary=config.helm_bin,
            kubernetes_version=kubernetes,
            sources=SourceResolver(config.sources, offline=config.offline),
        ),
        paths=config.manifests,
        namespace=config.namespace,
        later_parts=config.then,
        earlier_paths=config.from_,
        registered_dump_path=config.registered,
        images=config.image,
        tool=None if config.tool is None else parse_tool_name(config.tool),
        chart_version=config.chart_version,
    )
    if not config.releases:
        return [from_flags]
    _refuse_single_release_flags(config)
    require_distinct_names([release.name for release in config.releases])
    specs = []
    for release in config.releases:
        try:
            specs.append(_spec_from_release_table(release, from_flags))
        except InputError as error:
            raise error_with_release_name(release.name or '""', error) from None
    return specs


def require_distinct_names(names: Sequence[str]) -> None:
    """Raise InputError if two releases have the same name."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two releases are named {name!r}. Give each its own name.")


def error_with_release_name(name: str, error: InputError) -> InputError:
    """Return the error prefixed with the name of the release that it concerns, if the release has a name."""
    if isinstance(error, SourcesUnavailable):
        return error.needed_by(name)
    return InputError(f"in the release {name}: {error}") if name else error


def _refuse_single_release_flags(config: Config) -> None:
    values_by_flag = {
        "--then": config.then,
        "--registered": config.registered,
        "--values": config.values,
        "--helm-set": config.helm_set,
        "--release": config.release,
        "--chart-version": config.chart_version,
        "--from PATH": [path for path in config.from_ if not path.startswith(GIT_PREFIX)],
    }
    for flag, value in values_by_flag.items():
        if value:
            raise InputError(
                f"{flag} does not say which release it is for. Set the option in that release's [[release]] table "
                "instead."
            )


def _spec_from_release_table(release: Release, defaults: ReleaseSpec) -> ReleaseSpec:
    paths = as_strings(release.manifests)
    if not paths:
        raise InputError("`manifests` is empty. Set it to the release's files, kustomization or chart.")
    return ReleaseSpec(
        name=release.name,
        paths=paths,
        namespace=defaults.namespace if release.namespace is None else release.namespace,
        later_parts=as_strings(release.then),
        chart_version=release.chart_version,
        earlier_paths=as_strings(release.from_) or defaults.earlier_paths,
        registered_dump_path=as_string(release.registered),
        images=as_strings(release.images),
        tool=defaults.tool if release.tool is None else parse_tool_name(release.tool),
        helm=replace(
            defaults.helm.without_values(),
            values_files=as_strings(release.values),
            set_arguments=expand_helm_sets(as_strings(release.helm_set)),
            release_name=release.release or release.name,
        ),
    )
