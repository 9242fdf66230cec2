"""Some tests still import this module."""
