"""A stand-in for Argo CD, written from its documentation and its source. docs/platforms.md lists the files."""
