"""The types that every other package uses: options, events, results and errors."""
