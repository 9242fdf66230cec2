"""Turns the patches of findings into one diff, and proves them by running the check again."""
