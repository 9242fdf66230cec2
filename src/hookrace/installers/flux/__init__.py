"""Simulates Flux's controllers, following their documentation and source. CONTRIBUTING.md lists the files."""
