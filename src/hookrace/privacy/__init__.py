"""Decides which parts of the input may appear in reports, and redacts the rest.

An object's "outline" is the set of fields that outline.yaml lists as safe to publish. Every other value is private,
because it may be a secret.
"""

from hookrace.privacy.outline import HIDDEN, is_in_outline, outline_of, texts_in
from hookrace.privacy.private_values import PrivateValues

__all__ = ["HIDDEN", "PrivateValues", "is_in_outline", "outline_of", "texts_in"]
