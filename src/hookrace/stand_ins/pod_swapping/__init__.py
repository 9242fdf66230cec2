"""Replaces containers with stand-ins when their pods are created, so that the user's manifests stay unchanged."""
