"""Applies each patch to the source of its object: a file, a kustomization, a chart value or a chart template."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hookrace.core.errors import InputError, Interrupted, describe_internal_error
from hookrace.core.kube import Object, ObjectRef, describe, dig
from hookrace.fixes.charts.chart_fixer import ChartFixer
from hookrace.fixes.fix_errors import CannotChangeSource
from hookrace.fixes.manifest_fixer import change_manifests
from hookrace.fixes.object_diff import repeat_change
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.source_change import SourceChange
from hookrace.fixes.source_copy import SourceCopy
from hookrace.fixes.source_files import base_folder_for
from hookrace.fixes.source_unit import SourceUnit
from hookrace.fixes.text.diff_writer import DiffWriter
from hookrace.install.derived import read_from_copy, with_patches
from hookrace.install.model import Install
from hookrace.installers import render_commands
from hookrace.installers.helm.quoted_values import default_values_of
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine import scratch
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.text_input import STDIN
from hookrace.manifests.strategic_merge import combine_patches, patched_object
from hookrace.privacy import PrivateValues, texts_in

_MAX_PLACEHOLDER_LENGTH = 64  # A caBundle up to this many characters is a placeholder. Real certificates are longer.


class _UnitKey(NamedTuple):
    install: Install
    release_name: str
    path: Path


class SourceFixer:
    """Collects the changes for several installs in one diff, since the profiles of a check may share their sources."""

    def __init__(self, installs: Sequence[Install], cleanup: ExitStack) -> None:
        """The copies of the sources are removed when `cleanup` closes."""
        self._releases = [release for install in installs for release in install.releases]
        self._cleanup = cleanup
        self.base_folder = base_folder_for(self._releases)
        self._diff_writer = DiffWriter(self.base_folder, _private_values_of(installs))
        self._sources = self._new_copy()
        self._units: dict[_UnitKey, SourceUnit] = {}
        self._documents = {
            install: {document.ref: document for document in install.input_manifest.documents} for install in installs
        }
        self._applied_patches: dict[Install, list[Object]] = {install: [] for install in installs}

    @property
    def diff(self) -> str:
        return self._sources.diff

    def apply_patches(
        self,
        install: Install,
        patches: Sequence[Object],
        public_texts: Sequence[str] = (),
        literal_namespaces: Collection[str] = (),
    ) -> SourceChange:
        """Apply all of one finding's patches to the source. If any patch fails, none is applied.

        `public_texts` are safe to show in the diff, because the report already contains them. `literal_namespaces`,
        such as kube-system, are written literally, even if a chart is installed in one of these namespaces.
        """
        self._diff_writer.declare_public(public_texts)

        def apply_to_sources(change: SourceChange) -> None:
            for unit, unit_patches in self._patches_by_unit(install, patches).items():
                documents = [self._documents[install][ref] for ref in unit_patches]
                target = self._target_for(unit, documents, unit_patches)
                if unit.is_a_chart:
                    other_namespaces = {release.namespace for release in install.releases} - {unit.release.namespace}
                    ChartFixer(target, change, literal_namespaces, other_namespaces).apply_patch(documents)
                else:
                    change.files += change_manifests(target, documents, [*self._applied_patches[install], *patches])

        change = self._all_or_nothing(apply_to_sources)
        if not change.failure_reason:
            self._applied_patches[install] += patches
        return change

    def keep_certificate_across_upgrades(self, install: Install, configuration: Document) -> SourceChange:
        """Change a chart that generates a new CA on every render, so that an upgrade keeps the installed CA."""

        def apply_to_sources(change: SourceChange) -> None:
            target = RenderTarget(self._unit_of(install, configuration), [configuration.ref])
            ChartFixer(target, change).keep_certificate_across_upgrades(configuration)

        return self._all_or_nothing(apply_to_sources)

    def fixed_install(self, install: Install, further_patches: Sequence[Object]) -> Install:
        """Apply the diff to a new copy with git, and return that copy's install with `further_patches`."""
        fixed_sources = self._new_copy()
        diff = self.diff
        if diff:
            for release in self._releases:
                fixed_sources.copy_release(release)
            fixed_sources.git_apply(diff)

        def fixed(release: ReleaseSpec) -> ReleaseSpec:
            set_flags = list(release.helm.set_arguments)
            for key, unit in self._units.items():
                if key.install is install and key.release_name == release.name:
                    set_flags += unit.extra_set_flags
            if diff:
                release = fixed_sources.copy_release(release)
            return replace(release, helm=replace(release.helm, set_arguments=tuple(set_flags)))

        return with_patches(read_from_copy(install, fixed), further_patches)

    def _new_copy(self) -> SourceCopy:
        return SourceCopy(self._cleanup.enter_context(scratch.folder()), self.base_folder, self._diff_writer)

    def _all_or_nothing(self, apply_to_sources: Callable[[SourceChange], None]) -> SourceChange:
        set_flags_before = {unit: unit.extra_set_flags for unit in self._units.values()}
        change = SourceChange()
        try:
            with self._sources.undone_on_failure():
                apply_to_sources(change)
        except Interrupted:
            raise
        except Exception as error:  # Catch everything, so that the check still reports its findings if a fix fails.
            for unit in self._units.values():
                unit.extra_set_flags = set_flags_before.get(unit, ())
            is_expected = isinstance(error, CannotChangeSource)
            return SourceChange(
                failure_reason=str(error) if is_expected else f"hookrace failed: {describe_internal_error(error)}"
            )
        return change

    def _patches_by_unit(
        self, install: Install, patches: Sequence[Object]
    ) -> dict[SourceUnit, dict[ObjectRef, Object]]:
        by_unit: dict[SourceUnit, dict[ObjectRef, Object]] = {}
        for patch in combine_patches(patches):
            ref = ObjectRef.of(patch)
            by_unit.setdefault(self._unit_of(install, self._documents[install][ref]), {})[ref] = patch
        return by_unit

    def _target_for(
        self, unit: SourceUnit, documents: Sequence[Document], patches: dict[ObjectRef, Object]
    ) -> RenderTarget:
        target = RenderTarget(unit, patches)
        wanted = {}
        for document in documents:
            # Earlier fixes may have changed the object since it was read.
            current = target.current_objects[document.ref]
            wanted[document.ref] = repeat_change(
                document.obj, patched_object(document.obj, patches[document.ref]), current
            )
            self._diff_writer.declare_public(_harmless_texts_in(current))
        target.wanted_objects = wanted
        return target

    def _unit_of(self, install: Install, document: Document) -> SourceUnit:
        if not document.is_in_the_files:
            raise CannotChangeSource(
                f"{describe(document.obj)} is not in your files, because OLM or a webhook server creates it"
            )
        if document.file == STDIN:
            raise CannotChangeSource("the input was piped in, so there is no file to change")
        origin = document.origin
        path = origin.chart or Path(origin.rendered_from.removesuffix(render_commands.RENDERED_SUFFIX) or document.file)
        key = _UnitKey(install, origin.release, path)
        if key not in self._units:
            release = next(release for release in install.releases if release.name == origin.release)
            try:
                self._units[key] = SourceUnit(path, release, self._sources.copy_release(release), self._sources)
            except (InputError, OSError) as error:
                raise CannotChangeSource(f"the source cannot be copied: {error}") from None
        return self._units[key]


def _private_values_of(installs: Sequence[Install]) -> PrivateValues:
    """Return the values that the diff must not show.

    They include chart defaults, because a diff may touch values.yaml.
    """
    private_values = PrivateValues()
    for install in installs:
        private_values |= install.private_values
    for chart in {document.origin.chart for install in installs for document in install.input_manifest.documents}:
        if chart:
            private_values |= default_values_of(chart)
    return private_values


def _harmless_texts_in(obj: Object) -> set[str]:
    """Return the texts that are safe to publish: the object's field names, and any placeholder caBundle."""
    webhooks = [*obj.get("webhooks", []), dig(obj, "spec", "conversion", "webhook")]
    ca_bundles = [dig(webhook, "clientConfig", "caBundle", default="") for webhook in webhooks]
    field_names = set(texts_in(obj, keys=True)) - set(texts_in(obj, keys=False))
    return field_names | {ca_bundle for ca_bundle in ca_bundles if len(ca_bundle) <= _MAX_PLACEHOLDER_LENGTH}
