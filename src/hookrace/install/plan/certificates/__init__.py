"""Determines where each server's certificate comes from, what fills each caBundle, and what is misconfigured."""
