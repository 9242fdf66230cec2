"""Old interface. Use hookrace.installers.reading.reader and hookrace.install.no_webhook."""

from hookrace.install.no_webhook import require_a_webhook
from hookrace.installers.reading.reader import read_any_manifests, read_release

__all__ = ["read_any_manifests", "read_release", "require_a_webhook"]
