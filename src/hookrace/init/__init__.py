"""`hookrace init`: the settings and the workflow that a repository starts with."""

from hookrace.init.scaffold import start

__all__ = ["start"]
