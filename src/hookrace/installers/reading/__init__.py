"""From a release's paths to its documents. Each tool's folder supplies what is particular to that tool."""
