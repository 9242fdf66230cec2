"""Old names, until their users have moved."""

from hookrace.fixes.charts.template_syntax import keys_and_identifiers

code_in = keys_and_identifiers
