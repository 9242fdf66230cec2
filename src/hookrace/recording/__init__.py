"""Watches, the audit log and container logs, turned into timelines."""
