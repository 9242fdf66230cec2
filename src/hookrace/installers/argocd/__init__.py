"""Simulates Argo CD, following its documentation and source code. CONTRIBUTING.md lists the files consulted."""
