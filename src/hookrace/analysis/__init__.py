"""Pure functions that analyze a timeline, which is the list of events that one variant of a scenario recorded.

The modules in this package derive facts, such as which rejected requests keep a webhook server from starting. The
root-cause analysis in causes/ and the rules of `hookrace check` both use these facts. judge.py combines the facts into
the outcome of the variant.
"""
