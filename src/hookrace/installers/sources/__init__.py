"""Turns the URL of a chart or of a repository into local files: from `[sources]`, from the cache, or by fetching it."""
