"""Runs variants on clusters. Front ends use `session.Session`, which owns the cluster pool and starts the scheduler."""
