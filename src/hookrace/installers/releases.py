"""A release: one thing that a user deploys."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from hookrace.core.errors import InputError
from hookrace.install import saved_inputs
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import ToolName

PathLike = str | os.PathLike[str]
TOOLS = (ToolName.KUBECTL, ToolName.SERVER_SIDE, ToolName.HELM, ToolName.ARGOCD, ToolName.FLUX)


@dataclass(frozen=True)
class Release:
    """One release of a platform, as a `[[release]]` table gives it. For a chart, `name` is Helm's name for it too."""

    name: str
    manifests: PathLike | Sequence[PathLike]
    namespace: str | None = None
    values: Sequence[PathLike] = ()
    helm_set: Sequence[str] = field(default=(), repr=False)
    tool: str | None = None
    images: Sequence[PathLike] = ()
    from_: Sequence[PathLike] = ()
    registered: PathLike | None = None
    then: Sequence[PathLike] = ()
    chart_version: str | None = None


Input = ReleaseSpec


def inputs_of(releases: Sequence[Release], common: Input) -> list[Input]:
    """`common` has the settings that are given for all of them."""
    own = {
        "--then": common.then,
        "--registered": common.registered,
        "--values": common.helm.values,
        "--helm-set": common.helm.sets,
        "--release": common.helm.release,
        "--chart-version": common.chart_version,
        "--from PATH": [each for each in common.earlier if not each.startswith("git:")],
    }
    if flag := next((flag for flag, given in own.items() if given), None):
        raise InputError(f"{flag} does not say which release it is for. Put it into that [[release]] table.")
    require_distinct([each.name for each in releases])
    return [_input_of(each, common) for each in releases]


def require_distinct(names: Sequence[str]) -> None:
    if twice := [each for each in names if names.count(each) > 1]:
        raise InputError(f"two releases are named {twice[0]!r}. Give each its own name.")


def _input_of(release: Release, common: Input) -> Input:
    try:
        if not (paths := as_strings(release.manifests)):
            raise InputError("it has no manifests. Give its files, its kustomization or its chart.")
        values, sets = as_strings(release.values), helm_sets(release.helm_set)
        return Input(
            name=release.name,
            paths=paths,
            namespace=common.namespace if release.namespace is None else release.namespace,
            then=as_strings(release.then),
            chart_version=release.chart_version,
            earlier=as_strings(release.from_) or common.earlier,
            registered=as_string(release.registered),
            images=as_strings(release.images),
            tool=common.tool if release.tool is None else tool_named(release.tool),
            helm=replace(common.helm, values=values, sets=sets, release=release.name),
        )
    except InputError as error:
        raise in_release(release.name or '""', error) from None


def in_release(name: str, error: InputError) -> InputError:
    return InputError(f"in the release {name}: {error}") if name else error


def tool_named(given: str) -> ToolName:
    if (name := given.strip().lower()) not in TOOLS:
        raise InputError(f"--tool cannot be {given!r}. Accepted: {', '.join(TOOLS)}.")
    return ToolName(name)


def helm_sets(given: Sequence[str]) -> tuple[str, ...]:
    return tuple(one for each in as_strings(given) for one in saved_inputs.sets_in(each))


def as_strings(given: PathLike | Sequence[PathLike]) -> tuple[str, ...]:
    """One path is taken for a list of one, and not for a list of letters."""
    return tuple(os.fspath(each) for each in ([given] if isinstance(given, str | os.PathLike) else given))


def as_string(given: PathLike | None) -> str | None:
    return None if given is None else os.fspath(given)
