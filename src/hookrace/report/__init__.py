"""Everything that is made from result.json."""
