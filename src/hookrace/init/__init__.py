"""`hookrace init`: writes the settings and the GitHub workflow that a repository starts with."""

from hookrace.init.scaffold import scaffold_project

__all__ = ["scaffold_project"]
