"""Runs the real Helm to render, install, upgrade, roll back and uninstall the user's chart."""
