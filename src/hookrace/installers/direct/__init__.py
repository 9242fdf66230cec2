"""Writes objects straight to the API server, without a deploy tool."""
