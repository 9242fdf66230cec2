"""OLD interface."""

from unit.install.plan.miswired import MISWIRED

__all__ = ["MISWIRED"]
