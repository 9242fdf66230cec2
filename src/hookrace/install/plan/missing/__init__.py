"""Finds what an install needs and a plain cluster lacks (`missing-object`), and supplies placeholders for it."""
