"""A stand-in for cert-manager and its cainjector. It runs in hookrace's process, with configurable delays."""
