"""Simulates how the Operator Lifecycle Manager (OLM) installs an operator bundle."""
