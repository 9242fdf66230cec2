"""Implements `--from git:REF`: finds the files that made up a release at an earlier git revision."""
