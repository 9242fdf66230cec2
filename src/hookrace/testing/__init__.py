"""The parts of the pytest plugin that `plugin.py` imports only once a test needs them."""
