"""Reads each install that `init` has found, to learn which settings it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.init.discover import has_webhook_in_its_own_files
from hookrace.install.git_history.checkout import LATEST_RELEASE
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
    """A path that `hookrace check` could be run on, with the settings that it needs."""

    path: Path
    required_values: Sequence[str] = ()  # the names of the values that the chart requires
    has_earlier_release: bool = False  # True if `from = "git:latest"` can be read, and has something to test
    problem: str = ""  # why the install cannot be checked without more settings, or "" if it can

    @property
    def helm_set(self) -> tuple[str, ...]:
        return tuple(f"{name}={PLACEHOLDER_VALUE}" for name in self.required_values)


def try_installs(paths: Sequence[Path]) -> list[TriedInstall]:
    """Return the installs, without the charts that have nothing to do with webhooks after all."""
    helm = HelmOptions()
    tried = [_with_earlier_release(_try_to_read(TriedInstall(path), helm), helm) for path in paths]
    with_own_webhook = [
        install
        for install in tried
        if not render_commands.is_chart(install.path) or has_webhook_in_its_own_files(install.path)
    ]
    # A chart whose only webhooks could be in a subchart that cannot be fetched is kept if there is nothing else.
    unknown = [install for install in tried if install.problem not in ("", _NO_WEBHOOK)]
    return [install for install in tried if install in with_own_webhook or not install.problem] or unknown


def _try_to_read(install: TriedInstall, helm: HelmOptions) -> TriedInstall:
    spec = ReleaseSpec((str(install.path),), helm=replace(helm, set_arguments=install.helm_set))
    try:
        if render_commands.is_chart(install.path):
            render_commands.render_chart(install.path, spec.namespace, spec.helm)
        releases = read_releases([spec], b"").current
    except MissingValue as missing:
        if missing.name not in install.required_values and len(install.required_values) < _MAX_REQUIRED_VALUES:
            return _try_to_read(replace(install, required_values=[*install.required_values, missing.name]), helm)
        return replace(install, problem=f"This chart needs a real value for {missing.name}.")
    except SourcesUnavailable as error:
        urls = ", ".join(dict.fromkeys(source.url for source in error.sources))
        return replace(install, problem=f"This install needs {urls}, which cannot be fetched from this machine.")
    except InputError:
        problem = (
            "This install cannot be read with the default settings. Run `hookrace check` on its path to see the error."
        )
        return replace(install, problem=problem)
    has_webhook = any(release.manifest.every_webhook for release in releases)
    return install if has_webhook else replace(install, problem=_NO_WEBHOOK)


def _with_earlier_release(install: TriedInstall, helm: HelmOptions) -> TriedInstall:
    if install.problem:
        return install
    helm = replace(helm, set_arguments=install.helm_set)
    try:
        earlier = read_releases(
            [ReleaseSpec((str(install.path),), earlier_paths=(LATEST_RELEASE,), helm=helm)], b""
        ).earlier
    except InputError:  # There is no release tag, or the install is newer than the tag.
        return install
    manifests = [release.manifest for release in earlier.values()]
    return replace(install, has_earlier_release=any(manifest.every_webhook or manifest.crds for manifest in manifests))
