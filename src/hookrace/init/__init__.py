"""Implements `hookrace init`, which writes a repository's initial settings file and GitHub workflow."""

from hookrace.init.scaffold import scaffold_project

__all__ = ["scaffold_project"]
