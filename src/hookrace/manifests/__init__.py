"""Kubernetes objects as they stand in YAML files, with their lines, and what Kubernetes makes of them.

Nothing here knows a deploy tool or needs a cluster. `installers` renders charts and kustomizations into these types.
"""
