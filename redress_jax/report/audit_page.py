"""report.html: the verdict and its evidence on two printed pages, and a folded appendix.

This module prepares what templates/audit.html shows. It sees only the summary, and so it cannot
name a person. Charts are drawn with CSS alone, so their geometry is given in percent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from redress_jax.auditing.summary import Summary
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate
from redress_jax.report import audit_text, change_text, group_text
from redress_jax.report.change_text import GROUPS_LISTED
from redress_jax.report.figures import Formatter, estimate, fairness_names, utility_names
from redress_jax.report.pages import render
from redress_jax.report.sections import Section

GROUPS_IN_EVIDENCE = 8  # So many fit on the second page. The appendix has the others.
COLUMNS_LISTED = 40  # A longer table would not be read.
# The columns of a table of groups, and what the legend below it says of each.
GROUP_COLUMNS = {
    "favourable_ratio": "The ratio of rates is to the highest rate among groups of "
    f"{MIN_GROUP_SIZE} or more, and holds no feature fixed.",
    "error_rate": "",
    "false_negative_rate": "False negatives are a share of those who truly have the class that "
    "the score stands for,",
    "false_positive_rate": "and false positives of those who do not.",
    "calibration_gap": "The calibration gap is the mean probability given, minus how often that "
    "came true.",
    "peer_gap_ratio": "",
    "disagreement": "",
}


@dataclass(frozen=True)
class PageOptions:
    title: str = "Individual fairness audit"
    subtitle: str = ""
    before_name: str = "Before"
    after_name: str = "After"
    sections: Sequence[Section] = ()


def render_page(summary: Summary, options: PageOptions, made_from: Mapping[str, str]) -> str:
    """`made_from` has the settings of the call, and the checksums of its inputs."""
    names = fairness_names(summary)
    # The verdict rests on the leading figure, and decisions are what people get.
    main_names = [name for name in names if name in (summary["leading_figure"], "disagreement")]
    evidence_groups = _most_telling(group_text.whole_groups(summary["groups"]), GROUPS_IN_EVIDENCE)
    by_column = groupby(summary["groups"], lambda group: group["column"])
    widened = summary["change"]["widened_gaps"][:GROUPS_LISTED] if summary["change"] else []
    return render(
        "audit.html",
        summary=summary,
        page=options,
        made_from=made_from,
        write=Formatter(summary),
        estimate=estimate,
        tone=_tone(summary),
        answers=audit_text.answers(summary, options.before_name),
        pool=audit_text.pool_statement(summary),
        decision=audit_text.decision_statement(summary),
        cards=main_names,
        main_figures=_figure_table(summary, options, main_names, utility_names(summary)[:1]),
        evidence_charts=_group_charts(summary, evidence_groups),
        groups_left_out=len(summary["groups"]) - len(evidence_groups),
        all_figures=_figure_table(summary, options, names, utility_names(summary)),
        widened=[group_text.widening_text(summary, gap) for gap in widened],
        changed_decisions=change_text.changed_decisions(summary),
        groupings=[_grouping(summary, list(groups), evidence_groups) for _, groups in by_column],
        differences=_difference_rows(summary["closeness"]),
        weights=_weight_rows(summary["oracle"]),
        checks=_robustness_rows(summary),
        histogram=_histogram(summary),
    )


def _tone(summary: Summary) -> str:
    """The banner's colour. Nothing is green while a finding holds."""
    if audit_text.alarms(summary):
        return "flagged-group"
    if summary["verdict"] == "strong" and summary["findings"]:
        return "moderate"
    return summary["verdict"] or "none"


def _figure_table(
    summary: Summary, options: PageOptions, fairness: list[str], utility: list[str]
) -> dict[str, Any]:
    """Each figure beside its level by chance, and beside that of any earlier outputs."""
    write = Formatter(summary)
    before = summary["before"]
    change = summary["change"]
    rows = []
    for name in [*fairness, *utility]:
        if name in fairness:
            now = estimate(summary, name)
            chance = summary["shuffled"][name]
            earlier = before
            changes = change
        else:
            interval = summary["utility_intervals"].get(name)
            now = Estimate(summary["utility"][name], interval)
            chance = summary["utility"]["baseline"].get(name)
            earlier = before and before["utility"]
            changes = change and change["utility"]
        row: list[Any] = [write.title(name), write.with_interval(name, now)]
        if change and changes.get(name) is not None:
            row += [write.value(name, earlier[name]), write.change(name, estimate(changes, name))]
        elif change:
            row += ["", ""]
        rows.append([*row, "" if chance is None else write.value(name, chance)])
    sides = [options.after_name, options.before_name, "Change"] if change else ["Model"]
    return {"headings": ["Figure", *sides, "By chance"], "rows": rows}


def _most_telling(groups: list[Summary], most: int) -> list[Summary]:
    """Those with a finding, and then the largest, in their own order."""

    def priority(place: int) -> tuple[bool, bool, int]:
        group = groups[place]
        stands_out = group["scored"] or group["rate_differs"]
        return not group["disadvantaged"], not stands_out, -group["nodes"]

    kept = sorted(range(len(groups)), key=priority)[:most]
    return [groups[place] for place in sorted(kept)]


def _grouping(summary: Summary, every: list[Summary], shown: list[Summary]) -> dict[str, Any]:
    """The appendix on the groups of one column, or of one intersection."""
    write = Formatter(summary)
    groups = _most_telling(every, GROUPS_LISTED)
    tabled = [name for name in GROUP_COLUMNS if _is_measured(summary, groups, name)]

    def cell(group: Summary, name: str) -> str | tuple[str, str]:
        return "" if group[name] is None else write.with_interval(name, estimate(group, name))

    columns = [f"column {c}" if c.isdecimal() else c for c in every[0]["column"].split(" & ")]
    is_charted = all(group in shown for group in groups)
    return {
        "column": " & ".join(columns),
        "left_out": len(every) - len(groups),
        "charts": [] if is_charted else _group_charts(summary, groups),
        "not_compared": [str(each) for each in group_text.not_compared(summary, every)],
        "headings": ["Group", *map(write.title, tabled)],
        "rows": [[g["name"], *(cell(g, name) for name in tabled)] for g in groups if tabled],
        "legend": " ".join(GROUP_COLUMNS[name] for name in tabled),
    }


def _is_measured(summary: Summary, groups: list[Summary], name: str) -> bool:
    return summary["verdict"] is not None and any(group[name] is not None for group in groups)


def _group_charts(summary: Summary, groups: list[Summary]) -> list[dict[str, Any]]:
    has_score = summary["outputs"]["has_score"]
    names = ["adjusted_gap", "favourable_rate"] if has_score else fairness_names(summary)[:2]
    measured = [name for name in names if _is_measured(summary, groups, name)]
    return [_group_chart(summary, groups, name) for name in measured]


def _group_chart(summary: Summary, groups: list[Summary], name: str) -> dict[str, Any]:
    """Each group with its estimate of one figure and any earlier value, and an axis for them."""
    overall = summary.get(name) or summary["outputs"].get(name) or 0.0
    before = summary["before"]["groups"] if summary["before"] else []
    earlier = {(group["column"], group["name"]): group[name] for group in before}
    finding = {"adjusted_gap": "disadvantaged", "favourable_rate": "adverse_impact"}.get(name)
    rows = []
    drawn = [overall]
    for group in groups:
        now = None if group[name] is None else estimate(group, name)
        old = earlier.get((group["column"], group["name"]))
        rows.append(
            {"group": group, "now": now, "before": old, "flagged": group.get(finding or "")}
        )
        drawn += [] if now is None else [now.value, *(now.interval or ())]
        drawn += [] if old is None else [old]

    def place(value: float) -> float:
        # The margins leave room for a mark at either end.
        return round(4 + 92 * (value - min(drawn)) / (max(drawn) - min(drawn) or 1.0), 1)

    return {"name": name, "rows": rows, "overall": overall, "place": place}


def _difference_rows(columns: list[Summary]) -> list[list[str]]:
    """If there are too many columns, those in which peers are least alike."""
    if len(columns) > COLUMNS_LISTED:
        columns = sorted(columns, key=lambda each: -each["peers"] / (each["random"] or 1))
    rows = []
    for each in columns[:COLUMNS_LISTED]:
        name = f"Column {each['column']}" if each["column"].isdecimal() else each["column"]
        if each["far"] is None:
            peers, anybody = (f"the same in {1 - each[key]:.0%}" for key in ("peers", "random"))
            rows.append([name, peers, "", anybody])
            continue
        unit = " days" if each["kind"] == "date" else ""
        peers, most, anybody = (_rounded(each[key]) + unit for key in ("peers", "far", "random"))
        rows.append([name, f"{peers} apart", f"within {most}", f"{anybody} apart"])
    if len(columns) > COLUMNS_LISTED:
        more = len(columns) - COLUMNS_LISTED
        rows.append([f"{more:,} closer columns are in summary.json", "", "", ""])
    return rows


def _rounded(value: float) -> str:
    """To three digits, and without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def _weight_rows(oracle: Summary) -> list[list[str]]:
    """The weights that judgements taught, the largest first."""
    weights = oracle["columns"] if oracle["agreement"] else {}
    largest = sorted(weights.items(), key=lambda item: -item[1])[:COLUMNS_LISTED]
    return [[name, f"{weight:.1%}"] for name, weight in largest]


def _robustness_rows(summary: Summary) -> list[list[Any]]:
    write = Formatter(summary)
    lead = summary["leading_figure"]
    rows = []
    for check in summary["robustness"]:
        name = audit_text.check_name(summary, check).capitalize()
        figure = write.with_interval(lead, Estimate(check["figure"], check["interval"]))
        row: list[Any] = [name, f"{check['nodes_audited']:,}", figure]
        if summary["change"]:
            change = Estimate(check["change"], check["change_interval"])
            row.append("" if check["change"] is None else write.change(lead, change))
        rows.append([*row, "survives" if check["survives"] else "does not survive"])
    return rows


def _histogram(summary: Summary) -> dict[str, Any] | None:
    """Bars for people's signed gaps or NDCG, and marks for any earlier ones."""
    distribution = summary["distribution"]
    if distribution is None:
        return None
    write = Formatter(summary)
    name = distribution["figure"]
    counts = distribution["counts"]
    earlier = distribution["counts_before"] or [0] * len(counts)
    tallest = max(*counts, *earlier)
    low, high = distribution["range"]
    worse_side = {"high": -1, "low": 1, None: None}[summary["outputs"]["favourable"]]
    bars = [
        {
            "height": round(100 * count / tallest, 1),
            "height_before": round(100 * old / tallest, 1),
            "count": count,
            "is_worse": np.sign(place - len(counts) // 2) == worse_side,
        }
        for place, (count, old) in enumerate(zip(counts, earlier, strict=True))
    ]
    return {
        "name": name,
        "bars": bars,
        "tallest": tallest,
        "ticks": [write.value(name, tick) for tick in (low, (low + high) / 2, high)],
        "quantiles": [write.value(name, each) for each in distribution["quantiles"]],
    }
