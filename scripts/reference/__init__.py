"""Generates docs/reference from the code. Run `make docs`, and start reading at `pages`."""
