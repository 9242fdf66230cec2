"""The Operator Lifecycle Manager."""
