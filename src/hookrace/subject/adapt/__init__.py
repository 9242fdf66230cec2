"""Turn a user's manifest into one that runs on a sealed one-node cluster, and say what was changed."""

from hookrace.subject.adapt.draft import Adapted, Contradiction, Overrides, Server, conversion_key
from hookrace.subject.adapt.images import match_images
from hookrace.subject.adapt.steps import substitute

__all__ = ["Adapted", "Contradiction", "Overrides", "Server", "conversion_key", "match_images", "substitute"]
