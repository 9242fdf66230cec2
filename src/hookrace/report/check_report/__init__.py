"""The report of `hookrace check`.

`summary.CheckSummary` decides what is said, so that the terminal, summary.md and report.html say the same things in
the same order: passed or failed, the findings, a line for each situation, what was assumed, and what was not tested.
"""
