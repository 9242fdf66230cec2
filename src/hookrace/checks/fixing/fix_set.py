"""The fixes of some findings, as the user would apply them: one diff, and a kustomize patch."""

import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from hookrace.checks.checked import Checked
from hookrace.checks.fixing.patch_series import PatchSeries, in_order
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.result import Check, Finding
from hookrace.fixes import diffs
from hookrace.fixes.source_changes import Change, Changes
from hookrace.install.probes.probe_builder import SYSTEM_NAMESPACES
from hookrace.install.subject import Subject
from hookrace.manifests.manifest import Document
from hookrace.manifests.strategic_merge import as_one, parts_of
from hookrace.privacy import texts_in

_KEPT_FOR_GOOD = "An upgrade no longer renews the certificate. Delete its Secret first to get a new one, or new names."


def keys_with_a_fix(checks: Sequence[Checked]) -> list[str]:
    return list(dict.fromkeys(each.key for checked in checks for each in _with_a_fix(checked)))


class Fixes:
    def __init__(self, checks: Sequence[Checked], keys: Collection[str], folders: ExitStack) -> None:
        self._changes = Changes([each.subject.source for each in checks], folders)
        self._series = {checked: PatchSeries(checked.subject.source.shipped) for checked in checks}
        # For each finding's id(), its patches as they follow the others. They take the place of its own.
        self._patches: dict[int, list[Object]] = {}
        self._made = [
            (checked, finding, self._make(checked, finding))
            for checked in checks
            for finding in in_order(_with_a_fix(checked))
            if finding.key in keys
        ]

    @property
    def to_try(self) -> list[tuple[Checked, Finding]]:
        return [
            (checked, each)
            for checked, each, change in self._made
            if not change.why_none or self._can_be_laid_over(checked, each)
        ]

    @property
    def contents(self) -> object:
        """Equal for two that give the same install."""
        flags = {one for _, _, change in self._made for one in change.helm_set}
        return self._changes.diff, flags, [self._laid_over(checked) for checked in self._series]

    def applied_to(self, checked: Checked) -> Subject:
        return replace(checked.subject, files=self._changes.applied(checked.subject.source, self._laid_over(checked)))

    def write_into(self, check: Check) -> None:
        is_elsewhere, patches = self._changes.base != Path.cwd().resolve(), list[Object]()
        for checked, finding, change in self._made:
            finding.change, finding.helm_set = change.in_words(), change.helm_set
            finding.changed_files = list(dict.fromkeys(change.files))
            if not finding.any_patch and not change.why_none:
                finding.gives_up = _KEPT_FOR_GOOD
            if self._public_patches(finding):
                finding.patch = as_one(self._public_patches(finding))
            # Whoever installs another's chart cannot change it, and can still patch what it renders.
            if change.why_none or is_elsewhere or _is_of_a_chart(checked, finding):
                patches += self._public_patches(finding)
        check.diff, check.kustomize_patch = self._changes.diff, diffs.for_kustomize(patches)
        check.diff_folder = os.path.relpath(self._changes.base) if is_elsewhere and check.diff else ""

    def _make(self, checked: Checked, finding: Finding) -> Change:
        files = checked.subject.source
        if configuration := _with_a_new_ca(checked, finding):
            return self._changes.keep_the_certificate(files, configuration)
        public = [finding.fix, *texts_in(finding.patch, keys=True)]
        series = self._series[checked]
        patches = series.patches_of(finding)
        if why := series.why_not(patches):
            return Change(why_none=why)
        spares_the_system = finding.id == "blocks-system" or finding.key.endswith(":system")
        change = self._changes.patch(files, patches, public, SYSTEM_NAMESPACES if spares_the_system else ())
        self._patches[id(finding)] = patches
        if finding.patch or not change.why_none:  # a private patch that the diff lacks is applied nowhere
            series.add(finding, patches)
        return change

    def _public_patches(self, finding: Finding) -> list[Object]:
        return self._patches.get(id(finding), []) if finding.patch else []

    def _laid_over(self, checked: Checked) -> list[Object]:
        """The kustomize patches that the diff lacks."""
        lacking = [each for of, each, change in self._made if of is checked and change.why_none]
        return [
            patch for each in lacking if self._can_be_laid_over(checked, each) for patch in self._public_patches(each)
        ]

    def _can_be_laid_over(self, checked: Checked, finding: Finding) -> bool:
        """Helm then installs what was rendered, and not the chart, which would spoil the proof of a change to that."""
        changed = (each for of, each, change in self._made if of is checked and not change.why_none)
        spoils = _is_of_a_chart(checked, finding) and any(_is_of_a_chart(checked, each) for each in changed)
        return bool(self._public_patches(finding)) and not spoils


def _with_a_fix(checked: Checked) -> list[Finding]:
    wanted = (each for each in checked.findings if each.is_to_be_fixed)
    return [each for each in wanted if each.any_patch or _with_a_new_ca(checked, each)]


def _with_a_new_ca(checked: Checked, finding: Finding) -> Document | None:
    """The configuration, if the fix is to keep a chart's CA."""
    if finding.any_patch or not finding.keeps_the_ca:
        return None
    webhooks = checked.subject.source.shipped.every_webhook
    found = (each.configuration for each in webhooks if each.name == finding.webhook)
    return next((each for each in found if each.origin.chart), None)


def _is_of_a_chart(checked: Checked, finding: Finding) -> bool:
    refs = {ObjectRef.of(each) for each in parts_of(finding.any_patch)}
    return not refs or any(each.origin.chart for each in checked.subject.source.shipped.documents if each.ref in refs)
