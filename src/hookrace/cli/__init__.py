"""The hookrace command."""
