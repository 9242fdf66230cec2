"""One folder for each deploy tool, which reads, renders, installs, upgrades and removes a release.

A tool's folder has a `tool.py`, which declares the tool's properties, and an installer. `tools.py` lists the tools.
"""
