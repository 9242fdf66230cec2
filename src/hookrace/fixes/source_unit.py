"""A source unit is the smallest piece of a release that renders by itself: one file, kustomization or chart."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.object_diff import changed_fields
from hookrace.fixes.source_copy import SourceCopy
from hookrace.fixes.text.yaml_nodes import split_documents
from hookrace.installers import render_commands
from hookrace.installers.reading.reader import read_any_manifests
from hookrace.installers.reading.sources import read_sources
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.reading.limits import InputAllowance

_OTHER_NAME = "another"
_OTHER_NAMESPACE = "elsewhere"

Objects = dict[ObjectRef, Object]


@dataclass(frozen=True)
class RandomOutput:
    """What a chart renders differently each time, such as a generated password."""

    fields: set[FieldPath] = field(default_factory=set)
    kinds_with_random_names: set[str] = field(default_factory=set)


class SourceUnit:
    """Renders one file, kustomization or chart from the copy of the sources, including the edits made so far."""

    def __init__(self, path: Path, release: ReleaseSpec, release_in_copy: ReleaseSpec, sources: SourceCopy) -> None:
        self.path = path
        self.release = release
        self.release_in_copy = release_in_copy
        self.sources = sources
        self.is_a_chart = render_commands.is_chart(path)
        # --set flags for new values that could not be written to any values file
        self.extra_set_flags: tuple[str, ...] = ()
        self._last_render: tuple[object, list[str]] = None, []

    @property
    def path_to_render(self) -> Path:
        """The unit's path in the copy.

        A chart from a repository cannot be edited and is not copied, so it keeps its path.
        """
        was_pulled = self.path in self.release.pulled_charts.values()
        return self.path if was_pulled else self.sources.path_in_copy(self.path)

    def render(self, set_flags: Sequence[str] = ()) -> list[str]:
        """Return the documents as text, since parsing a large install takes far longer than rendering it."""
        inputs = self.sources.version, self.extra_set_flags, tuple(set_flags)
        if self._last_render[0] != inputs:
            self._last_render = inputs, self._render_uncached(set_flags)
        return self._last_render[1]

    def renders(self) -> bool:
        try:
            self.render()
        except InputError:
            return False
        return True

    def parse(self, documents: Collection[str]) -> Objects:
        stream = io.BytesIO("\n---\n".join(documents).encode())
        manifest = read_any_manifests(["-"], self.release.namespace, stream)
        return {document.ref: document.obj for document in manifest.documents}

    def parse_changed(self, before: Sequence[str], after: Sequence[str]) -> tuple[Objects, Objects]:
        """Parse the documents that are only in `before`, and the documents that are only in `after`."""
        return self.parse(set(before) - set(after)), self.parse(set(after) - set(before))

    @cached_property
    def random_output(self) -> RandomOutput:
        if not self.is_a_chart:
            return RandomOutput()
        first, second = self.parse_changed(self.render(), self._render_uncached(()))
        return RandomOutput(changed_fields(first, second), {ref.kind for ref in first.keys() ^ second.keys()})

    def with_install_options(self, *, name: str = "", namespace: str = "", kubernetes: str = "") -> "SourceUnit":
        """Return the same chart in the same copy, with another release name, namespace or Kubernetes version."""

        def changed(release: ReleaseSpec) -> ReleaseSpec:
            helm = release.helm
            helm = replace(
                helm, release_name=name or helm.release_name, kubernetes_version=kubernetes or helm.kubernetes_version
            )
            return replace(release, namespace=namespace or release.namespace, helm=helm)

        unit = SourceUnit(self.path, changed(self.release), changed(self.release_in_copy), self.sources)
        unit.extra_set_flags = self.extra_set_flags
        return unit

    @property
    def with_other_name_and_namespace(self) -> "SourceUnit":
        """The chart with another release name and namespace.

        If that does not render, only one of the two is changed.
        """
        self._renamed.extra_set_flags = self.extra_set_flags
        return self._renamed

    @cached_property
    def _renamed(self) -> "SourceUnit":
        for name, namespace in ((_OTHER_NAME, _OTHER_NAMESPACE), (_OTHER_NAME, ""), ("", _OTHER_NAMESPACE)):
            unit = self.with_install_options(name=name, namespace=namespace)
            if unit.renders():
                return unit
        return self

    def _render_uncached(self, set_flags: Sequence[str]) -> list[str]:
        helm = self.release_in_copy.helm
        helm = replace(helm, set_arguments=(*helm.set_arguments, *self.extra_set_flags, *set_flags))
        release = replace(self.release_in_copy, helm=helm)
        documents = []
        for source in read_sources(str(self.path_to_render), release, None, InputAllowance()):
            documents += split_documents(source.text())
        return documents
