"""Real bugs, each beside its fixes."""

from hookrace.bundled import bundled

FIXTURES = bundled("fixtures")
