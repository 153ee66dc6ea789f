"""What a fit under a utility budget tried, and which of those models it kept."""

from typing import NamedTuple

import numpy as np


class Check(NamedTuple):
    """The validation figures of one checkpoint under a budget."""

    epoch: int  # fair epochs so far; for a scorecard, the weights of fairness tried so far
    gamma: float
    utility: float
    fairness: float
    error: float  # the standard error of its difference from vanilla's utility
    refused: bool = False  # whether it broke a bound other than the budget


class Trace(NamedTuple):
    """The checkpoints under a budget, the reference model's first, and the one that was kept."""

    checks: tuple[Check, ...]
    chosen: Check

    @property
    def is_changed(self) -> bool:
        return self.chosen is not self.checks[0]

    @property
    def error(self) -> float:
        """The standard error with which validation measures a change in utility."""
        if self.is_changed:
            return self.chosen.error
        return float(np.median([check.error for check in self.checks]))
