"""Expands an ApplicationSet into its Applications."""
