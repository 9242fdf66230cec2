"""A set of fixes as the user would apply them: one diff, plus a kustomize patch for fixes that are not in the diff."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hookrace.checks.fixing.fix_records import Fix, Fixes, FixRequest
from hookrace.checks.fixing.patch_series import PatchSeries
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.kustomize_patch import as_kustomize_patch
from hookrace.fixes.source_change import SourceChange
from hookrace.fixes.source_fixer import SourceFixer
from hookrace.install.model import Install
from hookrace.install.probes import SYSTEM_NAMESPACES
from hookrace.manifests.strategic_merge import combine_patches
from hookrace.privacy import texts_in

_COST_OF_KEEPING_THE_CA = (
    "An upgrade no longer renews the certificate. To renew it or to change its DNS names, delete its Secret before "
    "you upgrade."
)


@dataclass(frozen=True)
class _Attempt:
    """The result of trying to make one requested change in the user's files."""

    request: FixRequest
    change: SourceChange
    public_patches: Sequence[Object] = ()

    @property
    def is_in_diff(self) -> bool:
        return not self.change.failure_reason

    @property
    def changes_a_chart(self) -> bool:
        refs = {ObjectRef.of(patch) for patch in self.request.patch.objects}
        documents = self.request.install.input_manifest.documents
        return not refs or any(document.origin.chart for document in documents if document.ref in refs)


class FixSet:
    """Makes the requested changes in a temporary copy of the user's files, which is deleted with `scratch_folders`.

    `installs` has one install for each profile. Profiles may share files, so all changes go into one diff.
    """

    def __init__(self, installs: Sequence[Install], requests: Sequence[FixRequest], scratch_folders: ExitStack) -> None:
        self.requests = requests
        self._installs, self._scratch_folders = installs, scratch_folders
        self._fixer = SourceFixer(installs, scratch_folders)
        self._attempts: list[_Attempt] = []
        for install in installs:
            series = PatchSeries(install.input_manifest)
            own_requests = [request for request in requests if request.install is install]
            # A fix that changes the server's port comes first, because other patches must then use the new port.
            for request in sorted(own_requests, key=lambda request: not request.patch.old_and_new_port):
                self._attempts.append(self._attempt(request, series))

    def with_only(self, requests: Sequence[FixRequest]) -> "FixSet":
        return FixSet(self._installs, requests, self._scratch_folders)

    @property
    def applicable_requests(self) -> list[FixRequest]:
        """Return the requests that `applied_to` carries out."""
        return [attempt.request for attempt in self._attempts if attempt.is_in_diff or self._is_overlaid(attempt)]

    def has_same_effect_as(self, other: "FixSet") -> bool:
        return self._effect() == other._effect()

    def applied_to(self, install: Install) -> Install:
        """Return the install as it would be with these fixes applied."""
        return self._fixer.fixed_install(install, self._overlay_for(install))

    def to_fixes(self) -> Fixes:
        diff, is_in_another_folder = self._fixer.diff, self._fixer.base_folder != Path.cwd().resolve()
        for_kustomize: list[Object] = []
        for attempt in self._attempts:
            # A user who installs a third-party chart cannot edit the chart, but can still patch the rendered objects.
            if not attempt.is_in_diff or is_in_another_folder or attempt.changes_a_chart:
                for_kustomize += attempt.public_patches
        return Fixes(
            fix_by_id={attempt.request.id: _describe(attempt) for attempt in self._attempts},
            diff=diff,
            diff_folder=os.path.relpath(self._fixer.base_folder) if is_in_another_folder and diff else "",
            kustomize_patch=as_kustomize_patch(for_kustomize),
        )

    def _attempt(self, request: FixRequest, series: PatchSeries) -> _Attempt:
        if request.configuration_needing_stable_ca:
            return _Attempt(
                request,
                self._fixer.keep_certificate_across_upgrades(request.install, request.configuration_needing_stable_ca),
            )
        patch = request.patch
        patches = series.with_moved_ports(combine_patches(patch.objects))
        if conflict := series.conflict_with(patches):
            return _Attempt(request, SourceChange(failure_reason=conflict))
        public_texts = [request.advice] if patch.is_private else [request.advice, *texts_in(patches, keys=True)]
        literal_namespaces = SYSTEM_NAMESPACES if patch.names_system_namespaces else ()
        change = self._fixer.apply_patches(request.install, patches, public_texts, literal_namespaces)
        # A patch that may hold secrets is applied only through the diff.
        if not (patch.is_private and change.failure_reason):
            series.add(request, patches)
        return _Attempt(request, change, () if patch.is_private else patches)

    def _effect(self) -> object:
        helm_values = {value for attempt in self._attempts for value in attempt.change.helm_set}
        return self._fixer.diff, helm_values, [self._overlay_for(install) for install in self._installs]

    def _overlay_for(self, install: Install) -> list[Object]:
        """Return the patches that are not in the diff. They are applied directly to the install's objects instead."""
        patches: list[Object] = []
        for attempt in self._attempts:
            if attempt.request.install is install and self._is_overlaid(attempt):
                patches += attempt.public_patches
        return patches

    def _is_overlaid(self, attempt: _Attempt) -> bool:
        if attempt.is_in_diff or not attempt.public_patches:
            return False
        # If any patch is applied directly, Helm installs the rendered objects and not the chart. The diff's changes to
        # the chart would then go untested, so those changes take priority.
        install = attempt.request.install
        in_diff = [other for other in self._attempts if other.request.install is install and other.is_in_diff]
        return not (attempt.changes_a_chart and any(other.changes_a_chart for other in in_diff))


def _describe(attempt: _Attempt) -> Fix:
    request, change = attempt.request, attempt.change
    if request.configuration_needing_stable_ca:
        patches: Sequence[Object] = ()
        gives_up = _COST_OF_KEEPING_THE_CA if attempt.is_in_diff else ""
    else:
        # A patch that conflicts with another fix is still shown, in the form in which the rule proposed it.
        patches = () if request.patch.is_private else attempt.public_patches or request.patch.objects
        gives_up = request.patch.gives_up
    return Fix(patches, gives_up, change.describe(), list(dict.fromkeys(change.files)), change.helm_set)
