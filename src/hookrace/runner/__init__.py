"""Runs variants on clusters."""
