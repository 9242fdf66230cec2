"""`hookrace check`: puts an install through each situation, and turns the timelines into findings and fixes.

Start with `pipeline`. Each folder that has a `situation.py` is one situation, with one file for each rule that reads
it. `any_situation` has the other rules, and `framework` has the types that situations and rules are written with.
"""
