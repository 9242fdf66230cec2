"""Merges chart values."""

from typing import Any


def merge_values(lower: Any, upper: Any) -> Any:
    """Merge two sets of values as Helm does. `upper` takes precedence over `lower`."""
    if not isinstance(lower, dict) or not isinstance(upper, dict):
        return upper
    return lower | {key: merge_values(lower.get(key), value) for key, value in upper.items()}
