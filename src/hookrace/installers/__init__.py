"""One folder for each deploy tool: how it reads, installs, upgrades and removes a release."""
