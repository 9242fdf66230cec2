"""Turn a user's manifest into one that runs on a sealed one-node cluster, and say what was changed."""

from hookrace.check.standin.images import match_images
from hookrace.check.standin.install import Backend, Install
from hookrace.check.standin.steps import substitute

__all__ = ["Backend", "Install", "match_images", "substitute"]
