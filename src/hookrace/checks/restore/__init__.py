"""The situation `restore`. The deadlock rules in any_situation/ read it."""
