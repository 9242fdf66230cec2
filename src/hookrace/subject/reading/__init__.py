"""Read manifests as people have them."""

from hookrace.subject.reading.reader import read_manifests, read_objects

__all__ = ["read_manifests", "read_objects"]
