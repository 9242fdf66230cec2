"""`hookrace check`: puts an install through each situation, and turns the recorded timelines into findings and fixes.

A situation is one routine event, such as a rollout or a node drain. A rule reads what the cluster did during a
situation, and reports problems. A stand-in is what hookrace runs in place of a program that is not available.

Start reading at `pipeline`. Each folder that has a `situation.py` defines one situation, and has one file for each rule
that belongs to that situation. `any_situation` has the rules that apply to every situation. `framework` has the types
that situations and rules are written with.
"""
