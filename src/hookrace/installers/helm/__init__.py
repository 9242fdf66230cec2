"""Helm. The real program renders, installs, upgrades, rolls back and removes the user's own chart."""
