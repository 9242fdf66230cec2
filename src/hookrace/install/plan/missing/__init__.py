"""Finds objects that an install needs but a default cluster lacks (`missing-object`), and supplies placeholders."""
