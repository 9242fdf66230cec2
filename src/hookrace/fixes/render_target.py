"""Describes what a file, a kustomization or a chart should render after a patch has been applied to it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hookrace.core.errors import InputError
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.tree_diff import FieldPath
from hookrace.fixes.fix_errors import CannotChangeSource, UnsafeChange
from hookrace.fixes.object_diff import changed_fields
from hookrace.fixes.source_unit import SourceUnit
from hookrace.fixes.text.edits import Edit
from hookrace.manifests.manifest import Document

# A pseudo-path that is reported as a wrong field if rendering fails.
DOES_NOT_RENDER: FieldPath = ("it does not render",)


class RenderTarget:
    """The goal of an edit: `current_objects` become `wanted_objects`, and no other object changes."""

    def __init__(self, unit: SourceUnit, refs: Collection[ObjectRef]) -> None:
        self.unit = unit
        try:
            self._documents_before = unit.render()
            self._random_output = unit.random_output
            # Parsing is slow, so parse only the documents that may define one of the objects in `refs`.
            candidates = [text for ref in refs for text in self._documents_before if _may_define(text, ref)]
            objects = unit.parse(dict.fromkeys(candidates))
            self.current_objects = {ref: objects[ref] for ref in refs}
        except (InputError, KeyError):
            raise CannotChangeSource("a copy of the source does not render the same objects as the original") from None
        self.wanted_objects: Mapping[ObjectRef, Object] = self.current_objects

    def wrong_fields(self, set_flags: Sequence[str] = ()) -> set[FieldPath]:
        """Render the source, and return the fields that differ from the goal. Each path starts with an ObjectRef."""
        try:
            old_objects, new_objects = self.unit.parse_changed(self._documents_before, self.unit.render(set_flags))
        except InputError:
            return {DOES_NOT_RENDER}
        unchanged = {ref: obj for ref, obj in self.current_objects.items() if ref not in old_objects}
        wrong = (
            changed_fields({**old_objects, **self.wanted_objects}, unchanged | new_objects) - self._random_output.fields
        )
        added_or_removed = old_objects.keys() ^ new_objects.keys()
        randomly_named = {ref for ref in added_or_removed if ref.kind in self._random_output.kinds_with_random_names}
        return {path for path in wrong if path[0] not in randomly_named}

    def wrong_fields_outside(self, ref: ObjectRef) -> set[FieldPath]:
        return {path for path in self.wrong_fields() if path[0] != ref}

    def documents_still_wrong(self, documents: Sequence[Document]) -> Iterator[Document]:
        """Yield the documents that still differ from the goal. Checks lazily, because one edit may fix several
        documents.
        """
        for document in documents:
            if any(path[0] == document.ref for path in self.wrong_fields()):
                yield document

    def apply_first_that_works(
        self,
        file: Path,
        proposals: Iterable[list[Edit]],
        expected_wrong_fields: set[FieldPath],
        further_check: Callable[[list[Edit]], None] | None = None,
    ) -> None:
        """Apply the first proposal that leaves exactly `expected_wrong_fields` wrong and passes `further_check`."""
        failure = CannotChangeSource()
        for edits in proposals:
            try:
                with self.unit.sources.undone_on_failure():
                    self.unit.sources.edit(file, edits)
                    if self.wrong_fields() != expected_wrong_fields:
                        raise CannotChangeSource
                    if further_check:
                        further_check(edits)
                    return
            except CannotChangeSource as error:
                # Keep an UnsafeChange, because its message is more informative.
                if not isinstance(failure, UnsafeChange):
                    failure = error
        raise failure

    def render_objects(self) -> dict[ObjectRef, Object]:
        """Return the target's objects as the unit renders them after the edits so far."""
        return RenderTarget(self.unit, self.current_objects.keys()).current_objects


def _may_define(document: str, ref: ObjectRef) -> bool:
    return ref.name in document and bool(re.search(rf"""kind["']?: *["']?{ref.kind}\b""", document))
