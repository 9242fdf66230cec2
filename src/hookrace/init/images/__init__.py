"""Finds out how a repository builds the images of its webhook servers. Files are only read, and nothing is run."""
