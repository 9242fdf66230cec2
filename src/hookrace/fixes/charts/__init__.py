"""Applies a fix to a Helm chart, by setting a value if possible and otherwise by editing a template."""
