"""A client-side `kubectl apply` keeps a copy of each object in an annotation, and annotations are limited in size."""

import json

from hookrace.core.kube import Object

_MAX_ANNOTATION_BYTES = 256 * 1024
# Room for the object's other annotations and for errors in the size estimate.
_MARGIN_BYTES = 1024
# Go's JSON encoder writes each of these characters as a six-byte escape, such as \u003c.
_ESCAPED_CHARACTERS = "<>&"
_EXTRA_BYTES_PER_ESCAPE = 5


def is_too_large_for_client_side_apply(obj: Object) -> bool:
    """Return True if the object's copy would not fit into its last-applied-configuration annotation."""
    text = json.dumps(obj, separators=(",", ":"), ensure_ascii=False, default=str)
    escapes = sum(text.count(character) for character in _ESCAPED_CHARACTERS)
    size = len(text.encode(errors="replace")) + _EXTRA_BYTES_PER_ESCAPE * escapes
    return size + _MARGIN_BYTES >= _MAX_ANNOTATION_BYTES
