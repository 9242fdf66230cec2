"""Old interface. Use hookrace.manifests.webhook_scoping."""

from hookrace.manifests.webhook_scoping import confine

__all__ = ["confine"]
