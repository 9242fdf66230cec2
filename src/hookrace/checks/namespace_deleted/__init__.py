"""The situation `namespace-deleted`. The rules for its findings are in `checks/uninstall`."""
