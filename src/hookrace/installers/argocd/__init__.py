"""Simulates Argo CD, following its documentation and source code. docs/platforms.md lists the files consulted."""
