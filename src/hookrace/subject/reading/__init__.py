"""Read manifests as people have them."""

from hookrace.subject.reading.reader import read_any_manifests, read_manifests
from hookrace.subject.reading.templates import load_template

__all__ = ["load_template", "read_any_manifests", "read_manifests"]
