"""Names that some tests still import."""

from hookrace.checks.transition import gone

releases_in = gone
