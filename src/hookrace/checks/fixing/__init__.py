"""Turns the rules' patches into one diff of the user's source, and proves that diff by running the check again."""
