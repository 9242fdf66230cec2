"""Superseded by recording.system_components."""

from hookrace.recording.system_components import API_SERVER, CONTROLLERS, LEADERS, PROXY, WHAT_IT_DOES
from hookrace.recording.system_components import component_blocked_by as needed_by

__all__ = ["API_SERVER", "CONTROLLERS", "LEADERS", "PROXY", "WHAT_IT_DOES", "needed_by"]
