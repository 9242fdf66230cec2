"""Runs variants on clusters. Front ends use `session.Session`, which holds the pool and starts the scheduler."""
