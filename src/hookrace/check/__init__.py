"""Turns install manifests into variants, and their outcomes into findings."""
