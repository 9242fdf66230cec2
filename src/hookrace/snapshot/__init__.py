"""Implements `hookrace snapshot`, which exports a cluster's webhooks and their servers for `hookrace check`."""

from hookrace.snapshot.object_selection import take_snapshot

__all__ = ["take_snapshot"]
