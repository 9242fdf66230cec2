"""Reads the earlier versions of releases that --from names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.install.git_history.checkout import GIT_PREFIX, Checkout
from hookrace.install.shared_crds import SharedCrds, render_release
from hookrace.install.temporary_folders import TemporaryFolders
from hookrace.installers.reading.discovery import discover_releases
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.tools import tool_option_for_earlier_version
from hookrace.privacy import PrivateValues


class EarlierReleases:
    """Collects the earlier version of each release that has one."""

    def __init__(self, stdin: bytes, skipped: Sequence[str], folders: TemporaryFolders) -> None:
        self._stdin = stdin
        self._skipped = skipped
        self._folders = folders
        self._from_arguments: list[str] = []
        self._checkouts: list[Checkout] = []
        self.by_release: dict[str, RenderedRelease] = {}  # by the name of the current release
        self.notes: list[str] = []
        self.substituted_secrets = PrivateValues()

    def error_about_earlier_version(self, error: InputError) -> InputError:
        """Return the error with a prefix that says that it concerns the earlier version."""
        message = f"in the earlier version, --from {' '.join(self._from_arguments)}:\n{error}"
        for checkout in self._checkouts:
            message = checkout.with_git_paths(message)
        return InputError(message)

    def add(
        self, given: ReleaseSpec, current: Sequence[RenderedRelease], all_current: Sequence[RenderedRelease]
    ) -> None:
        """Read the earlier version of `given`, which stands for the releases in `current`."""
        self._from_arguments += [argument for argument in given.earlier_paths if argument not in self._from_arguments]
        paths, repository_roots = self._earlier_paths(given)
        root_spec = replace(
            given,
            paths=tuple(paths),
            later_parts=(),
            earlier_paths=(),
            tool=tool_option_for_earlier_version(given.tool),
        )
        try:
            if discovered := discover_releases(root_spec, self._stdin, self._skipped, repository_roots):
                names = {release.spec.name for release in current}
                with_objects = [release for release in discovered.releases if release.manifest.documents]
                earlier = [release for release in with_objects if release.spec.name in names] or with_objects
                earlier = list(map(SharedCrds(earlier, self._stdin).applied_to, earlier))
                self.substituted_secrets |= discovered.facts.substituted_secrets
            else:
                earlier = [RenderedRelease(root_spec, render_release(root_spec, self._stdin, all_current))]
        except InputError as error:
            raise self.error_about_earlier_version(error) from None
        by_name = {release.spec.name: release for release in earlier}
        if len(earlier) == len(current) == 1:  # Pair single releases even if their names differ.
            by_name = {current[0].spec.name: earlier[0]}
        for spec, _ in current:
            if match := by_name.get(spec.name):
                self.by_release[spec.name] = match._replace(
                    spec=replace(
                        match.spec,
                        name=spec.name,
                        waits_for_earlier_releases=spec.waits_for_earlier_releases,
                        prerequisites=spec.prerequisites,
                    )
                )
            else:
                self.notes.append(
                    f"--from has no earlier version of the release {spec.name}, so the release is upgraded from its "
                    "current version."
                )

    def _earlier_paths(self, given: ReleaseSpec) -> tuple[list[str], list[Path]]:
        """Return the paths that the --from values resolve to, and the roots of any git checkouts made for them."""
        paths: list[str] = []
        roots: list[Path] = []
        for argument in given.earlier_paths:
            if not argument.startswith(GIT_PREFIX):
                paths.append(argument)
                continue
            checkout = Checkout(argument, self._folders.new(), offline=given.helm.sources.offline)
            paths += checkout.paths_for([*given.paths, *given.later_parts])
            roots += checkout.roots
            self.notes += checkout.notes
            self._checkouts.append(checkout)
        return paths, roots
