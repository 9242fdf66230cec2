"""What may be published of an input. The outline of each object may; every other value is private."""

from hookrace.privacy.outline import HIDDEN, is_in_outline, outline_of, texts_in
from hookrace.privacy.private_values import PrivateValues

__all__ = ["HIDDEN", "PrivateValues", "is_in_outline", "outline_of", "texts_in"]
