"""Turns patches into changes to the user's own files, charts and kustomizations. It writes only to copies."""
