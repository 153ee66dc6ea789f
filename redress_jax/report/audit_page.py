"""An audit for people: one HTML page that loads nothing and runs no script.

This module prepares what templates/audit.html shows. Charts are drawn with CSS alone, so their
geometry is given in percent.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import groupby
from typing import Any

import jinja2
import numpy as np

from redress_jax.auditing.consistency import Consistency
from redress_jax.auditing.features import PeerDifference
from redress_jax.auditing.findings import Findings
from redress_jax.auditing.groups import MIN_GROUP_SIZE, GroupFigures
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.report import audit_text, group_text
from redress_jax.report.audit_cases import Audit, Case, worst_cases
from redress_jax.report.audit_text import GROUPS_LISTED
from redress_jax.report.figures import Formatter, fairness_names, people_count
from redress_jax.report.provenance import provenance
from redress_jax.report.sections import Description, Section  # noqa: F401
from redress_jax.version import __version__

COLUMNS_LISTED = 40
BINS = 31  # Odd, so that a gap of 0 lies in the middle of a bin.
# The columns of a table of groups, and what the legend below it says of each.
GROUP_COLUMNS = {
    "favourable_ratio": "The ratio of rates is to the highest rate among groups of "
    f"{MIN_GROUP_SIZE} or more; it holds no feature fixed.",
    "error_rate": "",
    "false_negative_rate": "False negatives are a share of those who truly have the class that "
    "the score stands for,",
    "false_positive_rate": "and false positives of those who do not.",
    "calibration_gap": "The calibration gap is the mean probability given, minus how often that "
    "came true.",
    "peer_gap_ratio": "",
    "disagreement": "",
    "signed_gap": "The signed gap is to peers. It also reflects how a group's features differ, so "
    "it is no sign of unequal treatment.",
}


@dataclass(frozen=True)
class PageOptions:
    title: str = "Individual fairness audit"
    subtitle: str = ""
    before_name: str = "Before"
    after_name: str = "After"
    sections: Sequence[Section] = ()


def render_page(audit: Audit, options: PageOptions, asked: Sequence[Case] = ()) -> str:
    findings, after = audit.findings, audit.findings.after
    consistency, write = after.consistency, Formatter.of(after)
    figures = {} if consistency.is_constant else consistency.figures
    # Nothing is green while a finding holds.
    raised = audit_text.alarms(findings)
    is_clear = not (raised or findings.names)
    tone = "moderate" if after.verdict == "strong" and not is_clear else after.verdict or "none"
    is_mixed = findings.change_verdict == "fairer" and not is_clear
    similarities = findings.peers.similarities[:, : findings.peers.k]
    return _template().render(
        audit=audit,
        page=options,
        version=__version__,
        write=write,
        consistency=consistency,
        predictions=consistency.predictions,
        headline=audit_text.headline(findings),
        tone="flagged-group" if raised else tone,
        today=date.today().isoformat(),
        made_from=provenance(),
        weights=_weight_rows(audit),
        weights_statement=audit_text.weights_statement(findings, audit.similarity),
        answers=audit_text.answers(findings, audit.similarity, options.before_name),
        pool=audit_text.pool_statement(findings.peers),
        decision=audit_text.decision_statement(consistency.predictions),
        asked=asked,
        cards=[name for name in fairness_names(consistency.predictions) if name in figures],
        change=audit_text.change_statement(findings, options.before_name),
        change_tone="unclear" if is_mixed else findings.change_verdict,
        widened=[group_text.widening_text(findings, g) for g in findings.widened[:GROUPS_LISTED]],
        changed_decisions=audit_text.changed_decisions(findings),
        comparison=_comparison_rows(findings, write),
        groupings=[
            _group_section(findings, list(groups), write)
            for _, groups in groupby(after.groups, lambda group: group.column)
        ],
        similarities=np.quantile(similarities[similarities > 0], [0.5, 0.1]),
        differences=_difference_rows(findings.peer_differences),
        checks=_robustness_rows(findings, write),
        histograms=[
            _histogram(findings.sides, name, write)
            for name in ("signed_gap", "ndcg")
            if name in figures
        ],
        cases=worst_cases(audit),
        utility=_utility_rows(after.utility, write),
    )


def framed(page: str) -> str:
    """The page for a notebook: in a frame of its own, so that neither's styles touch the other."""
    style = "width:100%;height:720px;border:0"
    return f'<iframe title="Report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("redress_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["people"] = people_count
    return environment.get_template("audit.html")


def _utility_rows(utility: UtilityFigures, write: Formatter) -> list[list[str]]:
    rows = []
    for name, estimate in utility.estimates.items():
        guess = write.value(name, utility.baseline[name]) if name in utility.baseline else ""
        rows.append([write.title(name), *write.with_interval(name, estimate), guess])
    return rows


def _comparison_rows(findings: Findings, write: Formatter) -> list[list[str]]:
    if findings.before is None or findings.change is None:
        return []
    rows, sides = [], (findings.before, findings.after)
    for name in fairness_names(findings.after.consistency.predictions):
        if change := findings.change.figures.get(name):
            values = [write.value(name, side.consistency.figures[name].value) for side in sides]
            old, new = (write.value(name, side.consistency.shuffled[name]) for side in sides)
            shuffled = old if old == new else f"{old}, then {new}"
            rows.append([write.title(name), *values, write.change(name, change), shuffled])
    for name, change in findings.utility_changes.items():
        values = [write.value(name, side.utility.figures[name]) for side in sides]
        rows.append([write.title(name), *values, write.change(name, change), ""])
    return rows


def _group_section(findings: Findings, every: list[GroupFigures], write: Formatter) -> dict:
    """The charts and the table for the groups of one column, or of one intersection."""
    consistency, groups = findings.after.consistency, every
    if len(every) > GROUPS_LISTED:
        groups = sorted(every, key=lambda g: (not (g.stands_apart or g.is_impacted), -g.people))[
            :GROUPS_LISTED
        ]
    present = set() if consistency.is_constant else {name for g in groups for name in g.figures}
    charted: tuple[str, ...] = ("adjusted_gap", "favourable_rate")
    if consistency.predictions.score is None:
        charted = fairness_names(consistency.predictions)
    tabled = [name for name in GROUP_COLUMNS if name in present and name not in charted]

    def cell(group: GroupFigures, name: str) -> str | tuple[str, str]:
        return write.with_interval(name, group.figures[name]) if name in group.figures else ""

    columns = [f"column {c}" if c.isdecimal() else c for c in every[0].column.split(" & ")]
    return {
        "column": " & ".join(columns),
        "left_out": len(every) - len(groups),
        "panels": [_group_chart(findings, groups, name) for name in charted if name in present],
        "not_compared": list(map(str, group_text.not_compared(findings, every))),
        "headings": ["Group", *map(write.title, tabled)],
        "rows": [[g.name, *(cell(g, name) for name in tabled)] for g in groups] if tabled else [],
        "legend": " ".join(GROUP_COLUMNS[name] for name in tabled),
    }


def _group_chart(findings: Findings, groups: list[GroupFigures], name: str) -> dict[str, Any]:
    """Each group with its estimate of one figure and any earlier value, and an axis for them."""
    consistency, overall = findings.after.consistency, 0.0
    if name == "favourable_rate" and consistency.predictions.is_favoured is not None:
        overall = float(consistency.predictions.is_favoured[findings.peers.among].mean())
    elif name in consistency.figures:
        overall = consistency.figures[name].value
    before = findings.before.groups if findings.before else []
    earlier = {(g.column, g.name): g.figures[name].value for g in before if name in g.figures}
    rows = [(g, g.figures.get(name), earlier.get((g.column, g.name))) for g in groups]
    drawn = [overall, *(old for _, _, old in rows if old is not None)]
    drawn += [x for _, now, _ in rows if now for x in (now.value, *(now.interval or ()))]

    def place(value: float) -> float:
        return round(4 + 92 * (value - min(drawn)) / (max(drawn) - min(drawn) or 1.0), 1)

    return {"name": name, "rows": rows, "overall": overall, "place": place}


def _difference_rows(columns: Sequence[PeerDifference]) -> list[list[str]]:
    """If there are too many columns, those in which peers are least alike."""
    if len(columns) > COLUMNS_LISTED:
        columns = sorted(columns, key=lambda each: -each.peers / (each.random or 1))
    rows = []
    for column, kind, peers, random, far in columns[:COLUMNS_LISTED]:
        name = f"Column {column}" if column.isdecimal() else column
        if far is None:
            rows.append([name, f"the same in {1 - peers:.0%}", "", f"the same in {1 - random:.0%}"])
            continue
        unit = " days" if kind == "date" else ""
        typical, most, anybody = (f"{float(f'{x:.3g}'):,.10g}{unit}" for x in (peers, far, random))
        rows.append([name, f"{typical} apart", f"within {most}", f"{anybody} apart"])
    if more := len(columns[COLUMNS_LISTED:]):
        rows.append([f"{more:,} closer columns are in summary.json", "", "", ""])
    return rows


def _weight_rows(audit: Audit) -> list[list[str]]:
    """The weights that judgements taught, the largest first."""
    weights = audit.similarity.weights if audit.similarity.agreement else {}
    largest = sorted(weights.items(), key=lambda item: -item[1])[:COLUMNS_LISTED]
    return [[name, f"{weight:.1%}"] for name, weight in largest]


def _robustness_rows(findings: Findings, write: Formatter) -> list[list[Any]]:
    lead, rows = findings.after.consistency.lead, []
    for check in findings.robustness:
        name = audit_text.check_name(check).capitalize()
        row = [name, f"{check.people:,}", write.with_interval(lead, check.figure)]
        if findings.change:
            row.append(write.change(lead, check.change) if check.change else "")
        rows.append([*row, "survives" if check.survives else "does not survive"])
    return rows


def _histogram(sides: list[Consistency], name: str, write: Formatter) -> dict[str, Any]:
    """Bars for people's signed gaps or NDCG, and marks for any earlier ones."""
    series = [side.by_person[name].values[side.peers.has_peer] for side in sides]
    is_signed, low, high = name == "signed_gap", 0.0, 1.0
    if is_signed:  # A few extreme gaps would squeeze everybody else into one bin.
        sizes = np.abs(np.concatenate(series))
        high = float(np.quantile(sizes, 0.995, method="higher") or sizes.max() or 1)
        low = -high
    edges = np.linspace(low, high, BINS + 1)
    counts = np.array([np.histogram(np.clip(values, low, high), edges)[0] for values in series])
    labels = [write.value(name, edge) for edge in edges]
    bars = [
        {
            "heights": (100 * counts[:, index] / counts.max()).round(1).tolist(),
            "count": int(counts[0, index]),
            "range": f"{labels[index]} to {labels[index + 1]}",
            "side": int(np.sign(index - BINS // 2)) if is_signed else 0,
        }
        for index in range(BINS)
    ]
    return {
        "name": name,
        "bars": bars,
        "tallest": int(counts.max()),
        "ticks": [labels[0], "0" if is_signed else write.value(name, 0.5), labels[-1]],
        "quantiles": [write.value(name, x) for x in np.quantile(series[0], [0.05, 0.5, 0.95])],
    }
