"""Reads the errors with which the API server rejects a custom object that does not match its CRD's schema."""

import re

_FIELD = re.compile(r'unknown field "([^"]+)"|is invalid: \[?([^\s:<]+):')
_REASON = re.compile(
    r"is invalid: \[?[^\s:]+: ([A-Z][a-z ]+)"  # such as "Invalid value"
    r'(?:: (?:(?:"(?:[^"\\]|\\.)*"|[^\s:]+): )?(?:\S+ in body )?(.*?))?'  # the value, the field again, and the rule
    r"(?:, [\w.\[\]]+: |\]?$)"
)
_RULES_NOT_CHECKED = re.compile(r", <nil>: Invalid value: \S+ some validation rules were not checked.*")
_VERSION_NOT_SERVED = re.compile("could not find the requested resource|serves no kind|page not found")


def without_unchecked_rules(error: str) -> str:
    """Return the error without the API server's closing remark that it skipped the CEL rules."""
    return _RULES_NOT_CHECKED.sub("]", error)


def is_version_not_served(error: str) -> bool:
    return _VERSION_NOT_SERVED.search(error) is not None


def reason_in(error: str) -> str:
    """Return why the API server rejected a field, without the field's name and value."""
    if match := _REASON.search(error):
        return f"{match[1]}: {match[2] or ''}"
    return "unknown field" if "unknown field" in error else ""


def field_in(error: str) -> str:
    """Return the path of the field that a validation error names, with [*] for each index."""
    match = _FIELD.search(error)
    return re.sub(r"\[\d+\]", "[*]", match[1] or match[2]) if match else ""
