"""Putting an install on the cluster, and waiting until it answers."""
