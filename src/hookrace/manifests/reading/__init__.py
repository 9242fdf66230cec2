"""Parses, cleans and validates YAML and JSON manifests, and reports each problem with its file and line."""
