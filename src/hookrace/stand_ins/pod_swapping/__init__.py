"""Replaces containers by stand-ins as their pods are created, so that the install's own objects stay unchanged."""
