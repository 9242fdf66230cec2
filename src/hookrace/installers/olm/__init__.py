"""Simulates how the Operator Lifecycle Manager (OLM) v0 installs an operator bundle."""
