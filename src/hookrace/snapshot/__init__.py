"""`hookrace snapshot`: the webhooks of a running cluster and what they need, as manifests that `check` reads."""

from hookrace.snapshot.object_selection import take_snapshot

__all__ = ["take_snapshot"]
