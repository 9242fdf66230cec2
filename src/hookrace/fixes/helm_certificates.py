"""Old names, until their users have moved."""

from hookrace.fixes.charts.certificate_lookup import edits_that_add_a_lookup

keeping_the_certificate = edits_that_add_a_lookup
