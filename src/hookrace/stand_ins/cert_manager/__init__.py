"""A stand-in for cert-manager and its cainjector. It runs in hookrace's process, and is as late as it is told to be."""
