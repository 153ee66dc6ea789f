"""What changed between two sets of outputs for the same people."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.outcomes import Outcomes
from redress_jax.analysis.treatment import Treatment
from redress_jax.errors import InputError

# A smaller change in the leading measure is not called one, however narrow its interval.
SMALLEST_CHANGE = 0.001

Finding = Literal["fairer", "less_fair", "unclear", "rescaled", "constant"]


@dataclass(frozen=True)
class Change:
    finding: Finding
    figures: dict[str, Estimate]  # after minus before, paired by person


def check_comparable(before: Outcomes, after: Outcomes) -> None:
    if (before.score is None) != (after.score is None):
        raise InputError(
            "Before and after must be outputs of one kind, but only one of them is a score "
            f"(they have {before.values.shape[1]} and {after.values.shape[1]} columns). "
            "Choose the columns with `output_columns`."
        )


def measure_change(before: Treatment, after: Treatment) -> Change:
    """Both treatments must come from the same `Peers`."""
    old, new = before.terms(), after.terms()
    figures = {name: intervals.mean(new[name] - old[name]) for name in new if name in old}
    if before.is_constant or after.is_constant:
        return Change("constant", {})
    if _keeps_order(before.outcomes.score, after.outcomes.score):
        return Change("rescaled", figures)
    lead = figures[after.lead]
    if not lead.sign or abs(lead.value) < SMALLEST_CHANGE:
        return Change("unclear", figures)
    is_gain = (lead.sign > 0) == (after.lead == "ndcg")
    return Change("fairer" if is_gain else "less_fair", figures)


def _keeps_order(before: np.ndarray | None, after: np.ndarray | None) -> bool:
    """Whether nobody overtook anybody. Squashing scores along a curve moves even the ratio."""
    if before is None or after is None:
        return False
    return bool((np.diff(after[np.lexsort((after, before))]) >= 0).all())
