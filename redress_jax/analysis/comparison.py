"""What changed between two sets of outputs for the same people."""

from dataclasses import dataclass, replace
from typing import Literal

from redress_jax.analysis import intervals, rescaling
from redress_jax.analysis.intervals import Estimate
from redress_jax.analysis.outcomes import Outcomes, UtilityFigures
from redress_jax.analysis.treatment import Treatment, measure_treatment
from redress_jax.errors import InputError

# A smaller change in the leading measure is not called one, however narrow its interval.
SMALLEST_CHANGE = 0.001
LARGE_LOSS = 0.03  # of the main utility figure

Finding = Literal["fairer", "less_fair", "unclear", "rescaled", "constant"]


@dataclass(frozen=True)
class Change:
    finding: Finding  # on the leading figure alone
    figures: dict[str, Estimate]  # after minus before, paired by person
    beyond_scale: Estimate | None = None  # the part of the leading one that is no rescaling
    keeps_order: bool = False


def check_comparable(before: Outcomes, after: Outcomes) -> None:
    if (before.score is None) != (after.score is None):
        raise InputError(
            "Before and after must be outputs of one kind, but only one of them is a score "
            f"(they have {before.values.shape[1]} and {after.values.shape[1]} columns). "
            "Choose the columns with `output_columns`."
        )


def measure_change(before: Treatment, after: Treatment) -> Change:
    """Both treatments must come from the same `Peers`."""
    if before.is_constant or after.is_constant:
        return Change("constant", {})
    names = [name for name in after.figure_names if name in before.figure_names]
    figures = {name: paired_change(before, after, name) for name in names}
    old, new, lead = before.outcomes.score, after.outcomes.score, figures[after.lead]
    if old is not None and new is not None and rescaling.keeps_order(old, new):
        return Change("rescaled", figures, keeps_order=True)
    if not _clear_sign(lead):
        return Change("unclear", figures)
    beyond, is_nearly_rescaled = _beyond_scale(before, after)
    if beyond is not None:
        if is_nearly_rescaled and beyond.value / lead.value < 0.5:
            return Change("rescaled", figures, beyond)
        if _clear_sign(beyond) != lead.sign:
            return Change("unclear", figures, beyond)
    is_gain = (lead.sign > 0) == (after.lead == "ndcg")
    return Change("fairer" if is_gain else "less_fair", figures, beyond)


def paired_change(before: Treatment, after: Treatment, name: str) -> Estimate:
    return (after.influence(name) - before.influence(name)).estimate()


def utility_changes(before: UtilityFigures, after: UtilityFigures) -> dict[str, Estimate]:
    """After minus before, the main figure first."""
    changes = {}
    for name in [name for name in after.figures if name in before.figures]:
        changes[name] = Estimate(after.figures[name] - before.figures[name])
        if name in before.terms and name in after.terms:
            changes[name] = intervals.mean(after.terms[name] - before.terms[name])
    return changes


def is_large_loss(change: Estimate) -> bool:
    return change.value <= -LARGE_LOSS and (change.interval is None or change.sign < 0)


def _clear_sign(change: Estimate) -> int:
    return change.sign if abs(change.value) >= SMALLEST_CHANGE else 0


def _beyond_scale(before: Treatment, after: Treatment) -> tuple[Estimate | None, bool]:
    """The leading figure's change at one scale, and whether a rescaling is nearly all there is."""
    old, new = before.outcomes.score, after.outcomes.score
    if old is not None and new is not None:
        dealt = Outcomes(rescaling.on_scale_of(old, new)[:, None], "score")
        if not dealt.values.std():
            return Estimate(0.0), False
        beyond = paired_change(before, replace(before, outcomes=dealt), after.lead)
        return beyond, rescaling.nearly_keeps_order(old, new)
    found = rescaling.imitation(before.outcomes, after.outcomes, after.peers.order)
    if found is None:
        return None, False
    beyond = paired_change(measure_treatment(after.peers, found[0]), after, after.lead)
    return beyond, found[1] >= rescaling.NEARLY_EXPLAINED
