"""What a file, a kustomization or a chart should render once a patch has been made in it."""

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

DOES_NOT_RENDER: FieldPath = ("it does not render",)


class RenderTarget:
    """Some objects should become `wanted`, and every other object should stay as it was when this was made."""

    def __init__(self, unit: SourceUnit, refs: Collection[ObjectRef]) -> None:
        self.unit = unit
        try:
            self._documents_before = unit.render()
            self._random_output = unit.random_output
            # Parsing is slow, so only the documents that may hold those objects are parsed.
            candidates = [text for ref in refs for text in self._documents_before if _may_define(text, ref)]
            objects = unit.parse(dict.fromkeys(candidates))
            self.current = {ref: objects[ref] for ref in refs}
        except (InputError, KeyError):
            raise CannotChangeSource("a copy of it does not give the same objects") from None
        self.wanted: Mapping[ObjectRef, Object] = self.current

    def wrong_fields(self, set_flags: Sequence[str] = ()) -> set[FieldPath]:
        """Render the unit, and return the fields that are not as they should be. Each path starts with an ObjectRef."""
        try:
            old_objects, new_objects = self.unit.parse_changed(self._documents_before, self.unit.render(set_flags))
        except InputError:
            return {DOES_NOT_RENDER}
        unchanged = {ref: obj for ref, obj in self.current.items() if ref not in old_objects}
        wrong = changed_fields({**old_objects, **self.wanted}, unchanged | new_objects) - self._random_output.fields
        added_or_removed = old_objects.keys() ^ new_objects.keys()
        randomly_named = {ref for ref in added_or_removed if ref.kind in self._random_output.kinds_with_random_names}
        return {path for path in wrong if path[0] not in randomly_named}

    def wrong_fields_outside(self, ref: ObjectRef) -> set[FieldPath]:
        return {path for path in self.wrong_fields() if path[0] != ref}

    def documents_still_wrong(self, documents: Sequence[Document]) -> Iterator[Document]:
        """Check each document only when its turn comes, since the edit for one may also mend the next."""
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
        """Keep the first proposal that leaves only the expected fields wrong, and passes the further check."""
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
                if not isinstance(failure, UnsafeChange):  # which tells the user more
                    failure = error
        raise failure

    def render_objects(self) -> dict[ObjectRef, Object]:
        """Return the target's objects as the unit renders them after the edits so far."""
        return RenderTarget(self.unit, self.current.keys()).current


def _may_define(document: str, ref: ObjectRef) -> bool:
    return ref.name in document and bool(re.search(rf"""kind["']?: *["']?{ref.kind}\b""", document))
