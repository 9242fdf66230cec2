"""Pure functions of a timeline.

The modules here derive facts, such as which refusals keep a server down. Both the causes of a variant (causes/) and
the rules of a check build on those facts. judge.py puts them together into a variant's outcome.
"""
