"""Support for kustomize, which only renders manifests. Another tool installs the output."""
