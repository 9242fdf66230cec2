"""One folder for each deploy tool, which reads, renders, installs, upgrades and removes a release.

A release is one chart, kustomization or set of files, together with the tool that deploys it. Each tool's folder has a
`tool.py`, which declares the tool's properties, and an installer class. `tools.py` lists the tools.
"""
