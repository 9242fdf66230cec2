"""Scenarios, their parameters and their variants."""
