"""Names the field of a declaration whose value cannot be passed to the file system or to another program."""

from collections.abc import Iterator
from contextlib import contextmanager

from hookrace.core.tree_diff import differences, format_path
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.manifests.manifest import Document
from hookrace.manifests.reading.parsing import refuse_excessive_aliases

_INLINE_VALUES = {"values", "valuesObject"}  # These reach Helm in a file, which can hold any character.


@contextmanager
def reporting_unusable_values(document: Document) -> Iterator[None]:
    """Wrap the reading of a declaration, and raise an InputError for a value that cannot be used."""
    texts = {leaf.path: leaf.left for leaf in differences(document.obj, None) if isinstance(leaf.left, str)}
    for path, text in texts.items():
        if "\0" in text and _INLINE_VALUES.isdisjoint(path):
            raise DeclarationError(document, f"has a NUL character in {format_path(path)}. Remove the character.")
        refuse_excessive_aliases(text, f"{document.file}:{document.line}: {format_path(path)}")
    try:
        yield
    except OSError as error:
        if not error.filename:
            raise
        # The path was built from one or more fields, and the longest of them is the likeliest cause.
        fields = [path for path, text in texts.items() if text and text in str(error.filename)]
        cause = format_path(max(fields, key=lambda path: len(texts[path]))) if fields else "its source"
        raise DeclarationError(
            document, f"leads, through {cause}, to a path that cannot be read: {error.strerror}. Check the path."
        ) from None
