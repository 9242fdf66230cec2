"""Reads manifests as they were at a git revision."""
