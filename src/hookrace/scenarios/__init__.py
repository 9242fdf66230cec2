"""The built-in scenarios. They use only hookrace's public API, so they also serve as examples for users."""
