"""Kubernetes objects as they are written in YAML files, with line numbers, and how Kubernetes interprets them.

Nothing in this package depends on a deploy tool or needs a cluster. The `installers` package renders charts and
kustomizations into these types.
"""
