"""The situation `interrupted`. The rules in upgrade/ and uninstall/ read it."""
