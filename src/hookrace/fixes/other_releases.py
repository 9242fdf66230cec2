"""Checks a change to a chart for its other users, who have other release names, namespaces and clusters."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

import yaml

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.helm_templates import versions_needed_by
from hookrace.fixes.object_diff import carried_over
from hookrace.fixes.references import Reference, References
from hookrace.fixes.source_copy import UnsafeChange
from hookrace.fixes.source_units import Goal, Part

# The newest release that lacks a version's fields. Helm's options add ".0", which falls into the build metadata.
_JUST_BEFORE = {"1.28": "1.27.99+hookrace", "1.30": "1.29.99+hookrace"}


class OtherUsers:
    """One for each step of a fix, since it remembers how the chart rendered."""

    def __init__(self, goal: Goal, fixed_namespaces: Collection[str], foreign_namespaces: Collection[str]) -> None:
        self._goal, self._namespaces = goal, (fixed_namespaces, foreign_namespaces)

    @cached_property
    def _references(self) -> References:
        return References(self._goal.part, self._goal.part.renamed, *self._namespaces)

    @cached_property
    def guards(self) -> list[str]:
        """The Kubernetes versions that the fix needs, although the chart can be installed on older ones."""
        needed, had = (versions_needed_by([*objects.values()]) for objects in (self._goal.wanted, self._goal.present))
        new = [version for version in _JUST_BEFORE if needed.count(version) > had.count(version)]
        return [version for version in new if self._goal.part.changed(kubernetes=_JUST_BEFORE[version]).renders()]

    def computed_values(self) -> list[Reference]:
        found: list[Reference] = []
        for ref, present in self._goal.present.items():
            self._references.rewritten(ref, present, self._goal.wanted[ref], found.append)
        return found

    def with_placeholders(self, ref: ObjectRef, before: Object, after: Object) -> tuple[Object, dict[str, str]]:
        """`after` with a placeholder for each value that the chart computes, and the template text for each."""
        expressions: dict[str, str] = {}

        def placeholder(reference: Reference) -> str:
            if reference.expression is None:
                raise UnsafeChange(
                    f"{reference.rendered} holds only for this install, and the chart has no name for it"
                )
            name = f"hookrace_expression_{len(expressions)}_"
            # Without quotes, a namespace such as 123 or "no" would be read as another type.
            is_text = isinstance(reference.rendered, str)
            expressions[name] = f'"{reference.expression}"' if is_text else reference.expression
            return name

        return self._references.rewritten(ref, before, after, placeholder), expressions

    @contextmanager
    def checking(self, before: Mapping[ObjectRef, Object]) -> Iterator[None]:
        """Raise UnsafeChange unless what the block does to those objects is right for the other users too."""
        other_refs = {ref: found for ref in before if (found := self._references.other_ref(ref))}
        other = Goal(self._goal.part.renamed, other_refs.values())
        uses_before = self._uses_on_older_clusters()
        yield
        now, wanted = self._goal.now(), {}
        for ref, other_ref in other_refs.items():
            after = self._references.rewritten(ref, before[ref], now[ref], lambda reference: reference.elsewhere)
            wanted[other_ref] = carried_over(before[ref], after, other.present[other_ref])
        other.wanted = wanted
        if other.missed():
            raise UnsafeChange("the change would be wrong under another release name or namespace")
        if self._uses_on_older_clusters() != uses_before:
            raise UnsafeChange(f"the change needs Kubernetes {self.guards[-1]}, and the chart allows older versions")

    def _uses_on_older_clusters(self) -> list[int | None]:
        return [_uses(self._goal.part.changed(kubernetes=_JUST_BEFORE[version]), version) for version in self.guards]


def _uses(part: Part, version: str) -> int | None:
    """How many fields of the render need that version. None if it does not render."""
    try:
        texts = [text for text in part.render() if "CustomResourceDefinition" not in text]
        return versions_needed_by([yaml.load(text, yaml.CSafeLoader) for text in texts]).count(version)
    except (InputError, yaml.YAMLError):
        return None
