"""Turn a user's manifest into one that runs on a sealed one-node cluster, and say what was changed."""

from hookrace.subject.adapt.images import match_images
from hookrace.subject.adapt.install import Backend, Install
from hookrace.subject.adapt.steps import substitute

__all__ = ["Backend", "Install", "match_images", "substitute"]
