"""What happens to a group's members: favourable decisions, errors, and calibration."""

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.utility import ranks, true_decisions

RATES = ("favourable_rate", "error_rate", "false_negative_rate", "false_positive_rate")


def personal_values(
    outcomes: Outcomes, labels: np.ndarray | None, names: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """For each figure, everybody's value, or NaN for those whom it is not about."""
    values, decisions = {}, outcomes.decisions
    if outcomes.score is not None:  # From 0 for the least favourable score to 1 for the most.
        values["mean_rank"] = (ranks(outcomes.direction * outcomes.score) - 0.5) / len(
            outcomes.score
        )
    if outcomes.is_favoured is not None:
        values["favourable_rate"] = outcomes.is_favoured.astype(float)
    truth = None if labels is None else true_decisions(outcomes, labels, names)
    if truth is None:
        return values
    if decisions is not None:
        values["error_rate"] = np.where(truth >= 0, decisions != truth, np.nan)
        if outcomes.score is not None:
            values["false_negative_rate"] = np.where(truth == 1, decisions == 0, np.nan)
            values["false_positive_rate"] = np.where(truth == 0, decisions == 1, np.nan)
    if outcomes.is_probability:
        if outcomes.score is not None:
            excess = outcomes.score - truth
        else:
            excess = outcomes.values.max(axis=1) - (decisions == truth)
        values["calibration_gap"] = np.where(truth >= 0, excess, np.nan)
    return values


def measure_rates(values: dict[str, np.ndarray], members: np.ndarray) -> dict[str, Estimate]:
    known = {name: each[members][~np.isnan(each[members])] for name, each in values.items()}
    return {
        name: intervals.rate(each) if name in RATES else intervals.mean(each)
        for name, each in known.items()
        if len(each)
    }
