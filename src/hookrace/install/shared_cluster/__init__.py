"""Lets renamed copies of one install share a cluster. Only scenarios do that; `check` never does."""
