"""Repeated keys. The last one wins, as with kubectl, unless a whole object would be lost that way."""

from hookrace.core.kube import dig
from hookrace.manifests.reading.parsed import Parsed, Repeat, path_text


def swallowing_repeat(document: Parsed) -> str | None:
    """The line and the problem, if repeated keys are really the start of another object."""
    # Objects are at the top, in an array, or in a List's items.
    repeats = [each for each in document.repeats if all(_leads_to_objects(step) for step in each.path[:-1])]
    paths = {each.path for each in repeats}
    for repeat in repeats:
        holder = repeat.path[:-1]
        if _replaces_an_object(repeat) or {(*holder, "kind"), (*holder, "metadata")} <= paths:
            first = next(each for each in repeats if each.path[:-1] == holder)
            advice = "Start it with `- `." if holder else "Put a line with `---` before it."
            return (
                f"{first.later.line}: {first.path[-1]} is repeated from line {first.earlier.line}, "
                f"so a second object starts here and would replace the first. {advice}"
            )
    return None


def repeat_note(repeat: Repeat) -> str:
    return (
        f"{repeat.later.line}: {path_text(repeat.path)} is repeated, "
        f"so its value on line {repeat.earlier.line} is ignored."
    )


def _leads_to_objects(step: str | int) -> bool:
    return step == "items" or isinstance(step, int)


def _replaces_an_object(repeat: Repeat) -> bool:
    key, earlier, later = repeat.path[-1], repeat.earlier.value, repeat.later.value
    if key == "items":
        return isinstance(earlier, list) and any(dig(each, "metadata") for each in earlier)
    if key == "metadata":
        earlier, later = dig(earlier, "name"), dig(later, "name")
    return key in ("kind", "metadata") and bool(earlier and later) and earlier != later
