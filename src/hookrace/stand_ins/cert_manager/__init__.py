"""A stand-in for cert-manager."""
