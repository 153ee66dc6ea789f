"""The audit page's sections on groups: one for each column, and for each intersection."""

from itertools import groupby
from typing import Any

from redress_jax.analysis.findings import Findings
from redress_jax.analysis.groups import GroupFigures
from redress_jax.analysis.intervals import Estimate
from redress_jax.report.audit_charts import whiskers
from redress_jax.report.figures import Formatter, fairness_names
from redress_jax.report.headline import obstacles

GROUPS_SHOWN = 20
LEGENDS = {
    "favourable_ratio": "The ratio of favourable rates is to the highest rate among groups of 30 "
    "or more; it holds no feature fixed.",
    "error_rate": "",
    "false_negative_rate": "False negatives are a share of those who truly have the class that "
    "the score stands for,",
    "false_positive_rate": "and false positives of those who do not.",
    "calibration_gap": "The calibration gap is the mean probability given, minus how often that "
    "came true.",
    "peer_gap_ratio": "",
    "disagreement": "",
    "signed_gap": "The signed gap is to peers. It also reflects how a group's features differ, so "
    "it is no sign of a disadvantage.",
}


def group_sections(findings: Findings, write: Formatter) -> list[dict[str, Any]]:
    treatment, sections = findings.after.treatment, []
    charted: tuple[str, ...] = ("adjusted_gap", "favourable_rate")
    if treatment.outcomes.score is None:
        charted = fairness_names(treatment.outcomes)
    for column, members in groupby(findings.after.groups, lambda group: group.column):
        every = groups = list(members)
        if len(groups) > GROUPS_SHOWN:
            groups = sorted(every, key=lambda g: (not g.is_disadvantaged, -g.people))[:GROUPS_SHOWN]
        present = {name for group in groups for name in group.figures if not treatment.is_constant}
        tabled = [name for name in LEGENDS if name in present and name not in charted]
        rows = [[group.name, *(_cell(group, name, write) for name in tabled)] for group in groups]
        sections.append(
            {
                "column": " & ".join(
                    f"column {c}" if c.isdecimal() else c for c in column.split(" & ")
                ),
                "left_out": len(every) - len(groups),
                "panels": [
                    _panel(findings, groups, name, write) for name in charted if name in present
                ],
                "obstacles": list(map(str, obstacles(findings, every))),
                "headings": ["Group", *map(write.title, tabled)],
                "rows": rows if tabled else [],
                "legend": " ".join(LEGENDS[name] for name in tabled),
            }
        )
    return sections


def _cell(group: GroupFigures, name: str, write: Formatter) -> str | tuple[str, str]:
    estimate = group.figures.get(name)
    return (write.value(name, estimate.value), write.interval(name, estimate)) if estimate else ""


def _panel(
    findings: Findings, groups: list[GroupFigures], name: str, write: Formatter
) -> dict[str, Any]:
    treatment, overall = findings.after.treatment, 0.0
    if name == "favourable_rate" and treatment.outcomes.is_favoured is not None:
        overall = float(treatment.outcomes.is_favoured[findings.peers.among].mean())
    elif name in treatment.figures:
        overall = treatment.figures[name].value
    earlier = (
        {(g.column, g.name): g.figures for g in findings.before.groups} if findings.before else {}
    )
    now = [group.figures.get(name) for group in groups]
    then = [earlier.get((group.column, group.name), {}).get(name) for group in groups]
    marks, line = whiskers([*now, *(e and Estimate(e.value) for e in then)], overall)
    absent = "not compared" if name == "adjusted_gap" else "not measured"
    rows = [
        {
            "group": group,
            "value": write.value(name, estimate.value) if estimate else absent,
            "interval": write.interval(name, estimate) if estimate else "",
            "before": write.value(name, old.value) if old else "",
            "mark": marks[index],
            "earlier_mark": marks[len(groups) + index],
            "is_flagged": group.is_disadvantaged and name == "adjusted_gap",
        }
        for index, (group, estimate, old) in enumerate(zip(groups, now, then, strict=True))
    ]
    return {"title": write.title(name), "meaning": write.meaning(name), "line": line, "rows": rows}
