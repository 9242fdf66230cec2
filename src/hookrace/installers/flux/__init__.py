"""Simulates Flux's controllers, following their documentation and source. docs/platforms.md lists the files."""
