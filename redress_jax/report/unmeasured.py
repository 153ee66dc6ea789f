"""Why an audit could not look for a finding. Its absence then clears nobody."""

from redress_jax.auditing.gap_changes import SIGNS_AGAINST
from redress_jax.auditing.summary import Summary
from redress_jax.report import group_text


def why_unmeasured(finding: str, summary: Summary) -> str | None:
    """None if the audit did look for it."""
    groups = group_text.whole_groups(summary["groups"])
    match finding:
        case "disadvantaged":
            return _why_not_compared(summary, groups)
        case "adverse_impact" if len(group_text.rated_groups(summary)) < 2:
            return group_text.NO_RATES
        case "proxy" if all(group["overlap"] is None for group in groups):
            return _why_not_compared(summary, groups)
        case "gap_widened" | "utility_lost" | "less_fair" if summary["change"] is None:
            return "There are no earlier outputs to compare with."
        case "gap_widened" if not any(_has_gaps(group) for group in groups):
            return "Gaps between groups need a score or probabilities."
        case "utility_lost" if not (summary["utility"] and summary["before"]["utility"]):
            return "Usefulness could not be measured both before and after."
    return None


def _why_not_compared(summary: Summary, groups: list[Summary]) -> str | None:
    # A few people in a rare group are in most tables, and no model could mend that.
    is_any_compared = any(not group["not_compared"] for group in groups)
    counted = group_text.large_enough(groups) if is_any_compared else groups
    statements = group_text.not_compared(summary, counted)
    return " ".join(map(str, statements)) or None


def _has_gaps(group: Summary) -> bool:
    return any(group[figure] is not None for figure in SIGNS_AGAINST)
