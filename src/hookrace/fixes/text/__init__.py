"""Edits text in place, and writes the edits as a diff. Nothing here knows about Helm or kustomize."""
