"""Reads a release's paths into documents. Tool-specific details are in each tool's own folder."""
