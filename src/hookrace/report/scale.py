"""A linear axis of a plot."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """Maps the values from `low` to `high` onto the coordinates from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        fraction = (value - self.low) / ((self.high - self.low) or 1)
        return round(self.start + fraction * (self.end - self.start), 1)

    def ticks(self, max_intervals: int = 10) -> list[float]:
        """Return evenly spaced round values on the axis."""
        min_step = (self.high - self.low) / max_intervals
        if not 1e-9 < min_step < math.inf:
            return [self.low]
        power_of_ten = 10.0 ** math.floor(math.log10(min_step))
        step = next(power_of_ten * factor for factor in (1, 2, 5, 10, 20) if power_of_ten * factor >= min_step)
        return [index * step for index in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
