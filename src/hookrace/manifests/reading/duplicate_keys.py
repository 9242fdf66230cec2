"""Reports duplicate keys in a mapping.

As with kubectl, the last value wins. But if the duplicate keys would replace a whole object, that is an error.
"""

from hookrace.core.kube import dig
from hookrace.core.tree_diff import FieldPath
from hookrace.manifests.reading.parsed import DuplicateKey, Parsed, path_text


def lost_object_problem(document: Parsed) -> str | None:
    """Return `LINE: PROBLEM` if duplicate keys are really the start of a second object, whose separator is missing."""
    duplicates = [duplicate for duplicate in document.duplicate_keys if _may_be_an_object(duplicate.path[:-1])]
    paths = {duplicate.path for duplicate in duplicates}
    for duplicate in duplicates:
        parent = duplicate.path[:-1]
        repeats_kind_and_metadata = {(*parent, "kind"), (*parent, "metadata")} <= paths
        if repeats_kind_and_metadata or _replaces_an_object(duplicate):
            first = next(sibling for sibling in duplicates if sibling.path[:-1] == parent)
            advice = (
                "Start the second object with `- `." if parent else "Put a line with `---` before the second object."
            )
            return (
                f"{first.later.line}: {first.path[-1]} is repeated from line {first.earlier.line}, "
                f"so a second object starts here and would replace the first. {advice}"
            )
    return None


def repeat_note(duplicate: DuplicateKey) -> str:
    """Return `LINE: NOTE` for a duplicate key that only overrides a value."""
    return (
        f"{duplicate.later.line}: {path_text(duplicate.path)} is repeated, "
        f"so its value on line {duplicate.earlier.line} is ignored."
    )


def _may_be_an_object(path: FieldPath) -> bool:
    """Return True if an object can be at this path: the whole document, an array item, or one of a List's `items`."""
    return all(step == "items" or isinstance(step, int) for step in path)


def _replaces_an_object(duplicate: DuplicateKey) -> bool:
    key, earlier, later = duplicate.path[-1], duplicate.earlier.value, duplicate.later.value
    if key == "items":
        return isinstance(earlier, list) and any(dig(item, "metadata") for item in earlier)
    if key == "metadata":
        earlier, later = dig(earlier, "name"), dig(later, "name")
    return key in ("kind", "metadata") and bool(earlier and later) and earlier != later
