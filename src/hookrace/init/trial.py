"""Reads each install that `init` has found, to learn which settings it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.init.discover import (
    discover_charts_and_kustomizations,
    discover_plain_install,
    has_webhook_in_its_own_files,
)
from hookrace.install.git_history.checkout import LATEST_RELEASE
from hookrace.install.joining import join_releases
from hookrace.install.plan import plan_for
from hookrace.install.release_reading import read_releases
from hookrace.installers import render_commands
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.helm.required_values import MissingValue
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.unavailable import SourcesUnavailable

PLACEHOLDER_VALUE = "change-me"
_MAX_REQUIRED_VALUES = 20
_NO_WEBHOOK = "This install has no webhook with the default settings. Set the values that enable a webhook."


@dataclass(frozen=True)
class TriedInstall:
    """The paths that `hookrace check` could be run on, with the settings that they need."""

    paths: Sequence[Path]  # a chart or a kustomization, or else files of which the last has the webhook
    required_values: Sequence[str] = ()  # the names of the values that the chart requires
    has_earlier_release: bool = False  # True if `from = "git:latest"` can be read, and has something to test
    problem: str = ""  # why the install cannot be checked without more settings, or "" if it can
    missing_objects: Sequence[str] = ()  # what the install refers to and lacks

    @property
    def path(self) -> Path:
        return self.paths[-1]

    @property
    def helm_set(self) -> tuple[str, ...]:
        return tuple(f"{name}={PLACEHOLDER_VALUE}" for name in self.required_values)


def choose_installs(root: Path) -> list[TriedInstall]:
    """Return what the repository ships. Plain files count only without a chart or a usable kustomization."""
    installs = _with_webhooks([_try(TriedInstall([path])) for path in discover_charts_and_kustomizations(root)])
    are_unusable = all(install.problem and not render_commands.is_chart(install.path) for install in installs)
    if are_unusable and (files := discover_plain_install(root)):
        installs.append(_try(TriedInstall(files)))
    if not any(not install.problem and not install.missing_objects for install in installs):
        return installs
    return [_with_incompleteness_as_problem(install) for install in installs]


def _with_incompleteness_as_problem(install: TriedInstall) -> TriedInstall:
    """Beside a complete install, a kustomization that lacks objects is usually the base of a chart or of an overlay."""
    if not install.missing_objects or render_commands.is_chart(install.path):
        return install
    lacks = ", ".join(install.missing_objects)
    return replace(install, problem=f"This is not a whole install, because it lacks the {lacks}.")


def _try(install: TriedInstall) -> TriedInstall:
    return _with_earlier_release(_try_to_read(install))


def _with_webhooks(tried: Sequence[TriedInstall]) -> list[TriedInstall]:
    """Drop the charts that have nothing to do with webhooks after all."""
    with_own_webhook = [
        install
        for install in tried
        if not render_commands.is_chart(install.path) or has_webhook_in_its_own_files(install.path)
    ]
    # A chart whose only webhooks could be in a subchart that cannot be fetched is kept if there is nothing else.
    unknown = [install for install in tried if install.problem not in ("", _NO_WEBHOOK)]
    return [install for install in tried if install in with_own_webhook or not install.problem] or unknown


def _spec_of(install: TriedInstall) -> ReleaseSpec:
    return ReleaseSpec(tuple(map(str, install.paths)), helm=HelmOptions(set_arguments=install.helm_set))


def _try_to_read(install: TriedInstall) -> TriedInstall:
    spec = _spec_of(install)
    try:
        if render_commands.is_chart(install.path):
            render_commands.render_chart(install.path, spec.namespace, spec.helm)
        manifest = join_releases(read_releases([spec], b"").current)
        missing_objects = plan_for(manifest).missing_objects
    except MissingValue as missing:
        if missing.name not in install.required_values and len(install.required_values) < _MAX_REQUIRED_VALUES:
            return _try_to_read(replace(install, required_values=[*install.required_values, missing.name]))
        return replace(install, problem=f"This chart needs a real value for {missing.name}.")
    except SourcesUnavailable as error:
        urls = ", ".join(dict.fromkeys(source.url for source in error.sources))
        return replace(install, problem=f"This install needs {urls}, which cannot be fetched from this machine.")
    except InputError:
        problem = (
            "This install cannot be read with the default settings. Run `hookrace check` on its path to see the error."
        )
        return replace(install, problem=problem)
    if not manifest.every_webhook:
        return replace(install, problem=_NO_WEBHOOK)
    return replace(install, missing_objects=[missing_object.title for missing_object in missing_objects])


def _with_earlier_release(install: TriedInstall) -> TriedInstall:
    if install.problem:
        return install
    try:
        earlier = read_releases([replace(_spec_of(install), earlier_paths=(LATEST_RELEASE,))], b"").earlier
    except InputError:  # There is no release tag, or the install is newer than the tag.
        return install
    manifests = [release.manifest for release in earlier.by_release.values()]
    return replace(install, has_earlier_release=any(manifest.every_webhook or manifest.crds for manifest in manifests))
