"""Scenarios that reproduce bugs from real projects. A parameter of each selects the bug or one of its fixes."""

from hookrace.core.bundled import bundled

FIXTURES = bundled("fixtures")
