"""OLD interface."""

from hookrace.install.plan.certificates.ca_bundles import asks_for_injection

__all__ = ["asks_for_injection"]
