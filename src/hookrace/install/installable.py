"""Old interface. Use hookrace.install.model.Install and hookrace.install.scenario_objects."""

from hookrace.install.model import Install
from hookrace.install.plan import servers_in
from hookrace.install.scenario_objects import manifest_of

Installable = Install

__all__ = ["Installable", "manifest_of", "servers_in"]
