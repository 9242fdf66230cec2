"""Reads Argo CD's Applications, and Flux's Kustomizations and HelmReleases, as releases."""
