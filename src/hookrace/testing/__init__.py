"""The heavy half of the pytest plugin."""
