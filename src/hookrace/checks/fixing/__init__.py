"""Turns the rules' patches into one diff of the user's files, and verifies the diff by running the check again."""
