"""Until its callers have moved."""

from hookrace.installers.reading.discovery import discover_releases as releases_in

__all__ = ["releases_in"]
