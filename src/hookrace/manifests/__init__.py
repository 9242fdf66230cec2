"""Kubernetes objects as they stand in YAML files, with their lines."""
