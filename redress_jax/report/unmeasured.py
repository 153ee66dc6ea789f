"""Why an audit could not look for a finding. Its absence then clears nobody."""

from redress_jax.auditing.gap_changes import SIGNS_AGAINST
from redress_jax.auditing.summary import Summary
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.report import group_text


def why_unmeasured(finding: str, summary: Summary) -> str | None:
    """None if the audit did look for it. The audit must have had what `FINDINGS` asks for."""
    groups = group_text.whole_groups(summary["groups"])
    match finding:
        case "disadvantaged":
            return _why_not_compared(summary, groups)
        case "adverse_impact" if not group_text.rated_groups(summary):
            return group_text.NO_RATES
        case "proxy" if all(group["overlap"] is None for group in groups):
            return _why_not_compared(summary, groups)
        case "less_fair" if summary["change"]["verdict"] == "constant":
            return "One set of outputs is the same for everybody."
        case "gap_widened" if not _has_watched_gap(groups):
            return f"Gaps need a score or probabilities, and two groups of {MIN_GROUP_SIZE} people."
        case "utility_lost" if not (summary["utility"] and summary["before"]["utility"]):
            return "Usefulness could not be measured both before and after."
    return None


def _why_not_compared(summary: Summary, groups: list[Summary]) -> str | None:
    # Most tables have some group that is too small to test, which must not stop every pipeline.
    if any(_is_compared(group) for group in groups):
        groups = group_text.large_enough(groups)
    statements = group_text.not_compared(summary, groups)
    if not statements:
        return None
    return " ".join(str(statement) for statement in statements)


def _is_compared(group: Summary) -> bool:
    return group["not_compared"] is None


def _has_watched_gap(groups: list[Summary]) -> bool:
    """Whether some group has an adjusted gap, or is large enough for a gap in a plain figure."""
    if any(_is_compared(group) for group in groups):
        return True
    for group in group_text.with_large_rival(groups):
        if any(group[figure] is not None for figure in SIGNS_AGAINST):
            return True
    return False
