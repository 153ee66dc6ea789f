"""report.html: the verdict and its evidence on two printed pages, and a folded appendix.

This module prepares what templates/audit.html shows. It sees only the summary, and so it cannot
name a person. The tables are made here, and the charts in `audit_charts`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from redress_jax.auditing.summary import Summary
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.metrics.intervals import Estimate
from redress_jax.report import audit_text, change_text, group_text
from redress_jax.report.audit_charts import group_charts, histogram, is_measured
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
    """What a caller may name on the page, and any sections that it adds."""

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
    groupings = []
    for _, groups in groupby(summary["groups"], lambda group: group["column"]):
        groupings.append(_grouping(summary, list(groups), evidence_groups))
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
        evidence_charts=group_charts(summary, evidence_groups),
        groups_left_out=len(summary["groups"]) - len(evidence_groups),
        all_figures=_figure_table(summary, options, names, utility_names(summary)),
        widened=[group_text.widening_text(summary, gap) for gap in widened],
        changed_decisions=change_text.changed_decisions(summary),
        groupings=groupings,
        differences=_difference_rows(summary["closeness"]),
        weights=_weight_rows(summary["oracle"]),
        checks=_robustness_rows(summary),
        histogram=histogram(summary),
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
    figures = [_fairness_figure(summary, name) for name in fairness]
    figures += [_utility_figure(summary, name) for name in utility]
    rows = []
    for figure in figures:
        name = figure.name
        row: list[Any] = [write.title(name), write.with_interval(name, figure.now)]
        if figure.before is not None and figure.change is not None:
            row += [write.value(name, figure.before), write.change(name, figure.change)]
        elif summary["change"]:
            row += ["", ""]
        row.append("" if figure.chance is None else write.value(name, figure.chance))
        rows.append(row)
    sides = [options.after_name, options.before_name, "Change"] if summary["change"] else ["Model"]
    return {"headings": ["Figure", *sides, "By chance"], "rows": rows}


class _TabledFigure(NamedTuple):
    name: str
    now: Estimate
    chance: float | None
    before: float | None = None
    change: Estimate | None = None


def _fairness_figure(summary: Summary, name: str) -> _TabledFigure:
    figure = _TabledFigure(name, estimate(summary, name), summary["shuffled"][name])
    changes = summary["change"] or {}
    if changes.get(name) is None:
        return figure
    return figure._replace(before=summary["before"][name], change=estimate(changes, name))


def _utility_figure(summary: Summary, name: str) -> _TabledFigure:
    now = Estimate(summary["utility"][name], summary["utility_intervals"].get(name))
    figure = _TabledFigure(name, now, summary["utility"]["baseline"].get(name))
    changes = summary["change"]["utility"] if summary["change"] else {}
    if changes.get(name) is None:
        return figure
    before = summary["before"]["utility"][name]
    return figure._replace(before=before, change=estimate(changes, name))


def _most_telling(groups: list[Summary], most: int) -> list[Summary]:
    """Those with a finding, and then the largest, in their own order."""

    def priority(place: int) -> tuple[bool, bool, int]:
        group = groups[place]
        stands_out = group["scored"] or group["rate_differs"]
        return not group["disadvantaged"], not stands_out, -group["nodes"]

    kept = sorted(range(len(groups)), key=priority)[:most]
    return [groups[place] for place in sorted(kept)]


def _grouping(
    summary: Summary, all_groups: list[Summary], evidence_groups: list[Summary]
) -> dict[str, Any]:
    """The appendix on the groups of one column, or of one intersection."""
    write = Formatter(summary)
    groups = _most_telling(all_groups, GROUPS_LISTED)
    names = [name for name in GROUP_COLUMNS if is_measured(summary, groups, name)]
    is_charted_already = all(group in evidence_groups for group in groups)
    not_compared = group_text.not_compared(summary, all_groups)
    return {
        "column": _grouping_title(all_groups[0]["column"]),
        "left_out": len(all_groups) - len(groups),
        "charts": [] if is_charted_already else group_charts(summary, groups),
        "not_compared": [str(statement) for statement in not_compared],
        "headings": ["Group"] + [write.title(name) for name in names],
        "rows": [_group_row(write, group, names) for group in groups] if names else [],
        "legend": " ".join(GROUP_COLUMNS[name] for name in names),
    }


def _grouping_title(column: str) -> str:
    """A table without a header has only numbers for its columns' names."""
    parts = column.split(" & ")
    return " & ".join(f"column {part}" if part.isdecimal() else part for part in parts)


def _group_row(write: Formatter, group: Summary, names: list[str]) -> list[Any]:
    row = [group["name"]]
    for name in names:
        if group[name] is None:
            row.append("")
        else:
            row.append(write.with_interval(name, estimate(group, name)))
    return row


def _difference_rows(columns: list[Summary]) -> list[list[str]]:
    """How far peers differ in each column or, of too many, in those where they are least alike."""
    left_out = len(columns) - COLUMNS_LISTED
    if left_out <= 0:
        return [_difference_row(column) for column in columns]
    least_alike = sorted(columns, key=lambda column: -column["peers"] / (column["random"] or 1))
    rows = [_difference_row(column) for column in least_alike[:COLUMNS_LISTED]]
    rows.append([f"{left_out:,} closer columns are in summary.json", "", "", ""])
    return rows


def _difference_row(difference: Summary) -> list[str]:
    """The column's name, and its cells for a typical peer, for most peers and for anybody."""
    name = difference["column"]
    if name.isdecimal():
        name = f"Column {name}"
    if difference["kind"] == "category":
        peers = f"the same in {1 - difference['peers']:.0%}"
        anybody = f"the same in {1 - difference['random']:.0%}"
        return [name, peers, "", anybody]
    unit = " days" if difference["kind"] == "date" else ""
    peers = f"{_rounded(difference['peers'])}{unit} apart"
    most_peers = f"within {_rounded(difference['far'])}{unit}"
    anybody = f"{_rounded(difference['random'])}{unit} apart"
    return [name, peers, most_peers, anybody]


def _rounded(value: float) -> str:
    """To three digits, and without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.10g}"


def _weight_rows(oracle: Summary) -> list[list[str]]:
    """The weights that judgements taught, the largest first."""
    weights = oracle["columns"] if oracle["agreement"] else {}
    largest = sorted(weights.items(), key=lambda item: -item[1])[:COLUMNS_LISTED]
    return [[name, f"{weight:.1%}"] for name, weight in largest]


def _robustness_rows(summary: Summary) -> list[list[Any]]:
    """The leading figure, and any change in it, under each other choice of peers."""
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
