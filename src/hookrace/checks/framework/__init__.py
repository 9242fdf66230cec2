"""The types that situations and rules are written with, and the code that runs rules over a timeline."""
