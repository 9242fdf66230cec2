"""Real bugs, each beside its fixes."""

from hookrace.core.bundled import bundled

FIXTURES = bundled("fixtures")
