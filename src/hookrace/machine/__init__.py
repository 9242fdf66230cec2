"""Provides what hookrace needs on the local machine: programs in pinned versions, a container engine and images."""
