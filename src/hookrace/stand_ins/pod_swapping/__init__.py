"""Puts stand-in containers into pods as the pods are created."""
