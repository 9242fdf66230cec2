"""Compares what a release stored with the present form, which may have more keys."""


def is_subset(part, whole):
    """Return True if `whole` equals `part`, apart from further keys in its dictionaries at any depth."""
    if isinstance(part, dict):
        return all(key in whole and is_subset(value, whole[key]) for key, value in part.items())
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_subset, part, whole))
    return part == whole
