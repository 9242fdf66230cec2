"""Runs git on a user's repository."""
