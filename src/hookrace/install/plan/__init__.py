"""What must stand in, and what must be supplied, so that an install can run as it is written. It edits nothing."""

from hookrace.install.plan.image_matching import match_images
from hookrace.install.plan.model import Contradiction, Overrides, Plan, Server
from hookrace.install.plan.steps import plan_for

__all__ = ["Contradiction", "Overrides", "Plan", "Server", "match_images", "plan_for"]
