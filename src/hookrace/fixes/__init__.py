"""Turns patches of Kubernetes objects into a diff of the user's own files, charts and kustomizations.

Start reading at source_fixer.py. Each edit is tried in a copy of the sources, and the copy is then rendered again. The
edit is kept only if the patched fields changed as intended and no other field changed. The user's own files are never
modified.
"""
