"""Turns patches of Kubernetes objects into a diff of the user's own files, charts and kustomizations.

Start at source_fixer.py. Each edit is tried in a copy of the sources, which is then rendered again. The edit is
kept only if the patched fields changed as wanted and no other field did. The user's own files are never written to.
"""
