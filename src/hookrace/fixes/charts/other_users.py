"""Checks that a change to a chart is also correct for other release names, namespaces and Kubernetes versions."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.charts.computed_values import ComputedValue, ComputedValueFinder
from hookrace.fixes.charts.kubernetes_versions import LAST_VERSION_BEFORE, versions_needed_by
from hookrace.fixes.fix_errors import UnsafeChange
from hookrace.fixes.object_diff import repeat_change
from hookrace.fixes.render_target import RenderTarget
from hookrace.fixes.source_unit import SourceUnit


class OtherUsersCheck:
    """Checks a change on behalf of the chart's other users. It caches renders, so create a new one for each change."""

    def __init__(
        self, target: RenderTarget, literal_namespaces: Collection[str], other_releases_namespaces: Collection[str]
    ) -> None:
        self._target = target
        self._literal_namespaces = literal_namespaces
        self._other_releases_namespaces = other_releases_namespaces

    @cached_property
    def versions_to_check(self) -> list[str]:
        """The Kubernetes versions that the fix's new fields require, if the chart also supports older versions."""
        needed_after = versions_needed_by(list(self._target.wanted_objects.values()))
        needed_before = versions_needed_by(list(self._target.current_objects.values()))
        return [
            version
            for version in LAST_VERSION_BEFORE
            if needed_after.count(version) > needed_before.count(version) and self._on_cluster_before(version).renders()
        ]

    def computed_values_in_patch(self) -> list[ComputedValue]:
        computed_values: list[ComputedValue] = []
        for ref, current in self._target.current_objects.items():
            self._finder.replace_computed_values(ref, current, self._target.wanted_objects[ref], computed_values.append)
        return computed_values

    def with_placeholders(self, ref: ObjectRef, before: Object, after: Object) -> tuple[Object, dict[str, str]]:
        """Return `after` with a placeholder for each computed value, and a map from placeholders to template text."""
        expressions: dict[str, str] = {}

        def placeholder_for(value: ComputedValue) -> str:
            if value.expression is None:
                raise UnsafeChange(
                    f"{value.rendered} is correct only for this install, and the chart has no expression that "
                    "computes it"
                )
            placeholder = f"hookrace_expression_{len(expressions)}_"
            # Without quotes, a namespace such as 123 or "no" would be read as another type.
            expressions[placeholder] = f'"{value.expression}"' if isinstance(value.rendered, str) else value.expression
            return placeholder

        return self._finder.replace_computed_values(ref, before, after, placeholder_for), expressions

    @contextmanager
    def guarding_other_users_of(self, objects_before: Mapping[ObjectRef, Object]) -> Iterator[None]:
        """Raise UnsafeChange unless the `with` block's changes to these objects are also correct for other users."""
        other_refs = {}
        for ref in objects_before:
            if other_ref := self._finder.ref_in_other_install(ref):
                other_refs[ref] = other_ref
        other_install = RenderTarget(self._target.unit.with_other_name_and_namespace, other_refs.values())
        newer_fields_before = self._newer_fields_on_older_clusters()
        yield
        objects_after = self._target.render_objects()
        wanted = {}
        for ref, other_ref in other_refs.items():
            after_for_others = self._finder.replace_computed_values(
                ref, objects_before[ref], objects_after[ref], lambda value: value.in_other_install
            )
            wanted[other_ref] = repeat_change(
                objects_before[ref], after_for_others, other_install.current_objects[other_ref]
            )
        other_install.wanted_objects = wanted
        if other_install.wrong_fields():
            raise UnsafeChange("the change would be wrong under another release name or namespace")
        if self._newer_fields_on_older_clusters() != newer_fields_before:
            version = self.versions_to_check[-1]
            raise UnsafeChange(f"the change needs Kubernetes {version}, and the chart allows older versions")

    @cached_property
    def _finder(self) -> ComputedValueFinder:
        return ComputedValueFinder(self._target.unit, self._literal_namespaces, self._other_releases_namespaces)

    def _on_cluster_before(self, version: str) -> SourceUnit:
        return self._target.unit.with_install_options(kubernetes=LAST_VERSION_BEFORE[version])

    def _newer_fields_on_older_clusters(self) -> list[int | None]:
        return [_count_fields_needing(version, self._on_cluster_before(version)) for version in self.versions_to_check]


def _count_fields_needing(version: str, chart: SourceUnit) -> int | None:
    """Return how many rendered fields need that Kubernetes version, or None if the chart does not render."""
    try:
        documents = [document for document in chart.render() if "CustomResourceDefinition" not in document]
        return versions_needed_by([yaml.load(document, yaml.CSafeLoader) for document in documents]).count(version)
    except (InputError, yaml.YAMLError):
        return None
