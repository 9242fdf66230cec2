"""Upgrading, rolling back and uninstalling a release with the user's own tool."""
