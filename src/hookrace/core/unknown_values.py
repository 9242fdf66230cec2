"""The placeholder for a value that the input does not have: it is encrypted with SOPS, or only a cluster has it."""

import base64

# It is valid as a name, a label and a host name.
UNKNOWN_VALUE = "hookrace-placeholder"


def has_unknown_value(data: object) -> bool:
    """Return True if a text, or any text inside an object, contains the placeholder."""
    return UNKNOWN_VALUE in str(data)


def is_unknown_value_in_base64(encoded: object) -> bool:
    """Return True if a base64 field holds the placeholder."""
    return encoded == base64.b64encode(UNKNOWN_VALUE.encode()).decode()
