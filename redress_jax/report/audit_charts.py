"""The charts of report.html: each group's figures on a shared axis, and a histogram of people.

templates/audit.html draws them with CSS alone, so their geometry is given in percent.
"""

from typing import Any

import numpy as np

from redress_jax.auditing.summary import Summary
from redress_jax.report.figures import Formatter, estimate, fairness_names

AXIS_MARGIN = 4  # in percent. It leaves room for a mark at either end of an axis.
# A group is flagged in a figure's chart if it has the finding that rests on that figure.
FINDINGS = {"adjusted_gap": "disadvantaged", "favourable_rate": "adverse_impact"}
WORSE_SIDES = {"high": -1, "low": 1}  # the sign of a bad gap, by the favourable end


def is_measured(summary: Summary, groups: list[Summary], name: str) -> bool:
    """Whether any of the `groups` has this figure, and the outputs are not constant."""
    return summary["verdict"] is not None and any(group[name] is not None for group in groups)


def group_charts(summary: Summary, groups: list[Summary]) -> list[dict[str, Any]]:
    """Up to two charts: gaps and rates for a score, and otherwise the main figures on peers."""
    has_score = summary["outputs"]["has_score"]
    names = ["adjusted_gap", "favourable_rate"] if has_score else fairness_names(summary)[:2]
    measured = [name for name in names if is_measured(summary, groups, name)]
    return [_group_chart(summary, groups, name) for name in measured]


def _group_chart(summary: Summary, groups: list[Summary], name: str) -> dict[str, Any]:
    """Each group with its estimate of one figure and any earlier value, and an axis for them."""
    overall = summary.get(name) or summary["outputs"].get(name) or 0.0
    groups_before = summary["before"]["groups"] if summary["before"] else []
    values_before = {(group["column"], group["name"]): group[name] for group in groups_before}

    rows = []
    drawn_values = [overall]
    for group in groups:
        now = None
        if group[name] is not None:
            now = estimate(group, name)
            drawn_values.append(now.value)
            drawn_values.extend(now.interval or ())
        before = values_before.get((group["column"], group["name"]))
        if before is not None:
            drawn_values.append(before)
        is_flagged = name in FINDINGS and group[FINDINGS[name]]
        rows.append({"group": group, "now": now, "before": before, "flagged": is_flagged})

    lowest = min(drawn_values)
    span = max(drawn_values) - lowest or 1.0
    axis_length = 100 - 2 * AXIS_MARGIN

    def place(value: float) -> float:
        return round(AXIS_MARGIN + axis_length * (value - lowest) / span, 1)

    return {"name": name, "rows": rows, "overall": overall, "place": place}


def histogram(summary: Summary) -> dict[str, Any] | None:
    """Bars for people's signed gaps or NDCG, and marks for any earlier ones."""
    distribution = summary["distribution"]
    if distribution is None:
        return None
    counts = distribution["counts"]
    counts_before = distribution["counts_before"] or [0] * len(counts)
    tallest = max(counts + counts_before)
    worse_side = WORSE_SIDES.get(summary["outputs"]["favourable"])
    middle = len(counts) // 2

    bars = []
    for place, count in enumerate(counts):
        bar = {
            "height": round(100 * count / tallest, 1),
            "height_before": round(100 * counts_before[place] / tallest, 1),
            "count": count,
            "is_worse": np.sign(place - middle) == worse_side,
        }
        bars.append(bar)

    write = Formatter(summary)
    name = distribution["figure"]
    low, high = distribution["range"]
    ticks = (low, (low + high) / 2, high)
    return {
        "name": name,
        "bars": bars,
        "tallest": tallest,
        "ticks": [write.value(name, tick) for tick in ticks],
        "quantiles": [write.value(name, quantile) for quantile in distribution["quantiles"]],
    }
