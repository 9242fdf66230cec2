"""The situation `restart`. The deadlock rules in any_situation/ read it."""
