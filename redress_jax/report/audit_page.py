"""An audit for people: one HTML page that loads nothing and runs no script."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jinja2

from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.analysis.intervals import Estimate
from redress_jax.report import verdict
from redress_jax.report.audit_cases import worst_cases
from redress_jax.report.audit_charts import histogram, whiskers
from redress_jax.report.figures import Formatter, fairness_names, people
from redress_jax.report.roster import Roster
from redress_jax.version import __version__

GROUPS_SHOWN = 20


@dataclass(frozen=True)
class Section:
    """A further section of the page. All its text is escaped."""

    title: str
    notes: Sequence[str] = ()
    image: bytes | None = None  # the content of a PNG or SVG file
    headings: Sequence[str] = ()  # of a table
    rows: Sequence[Sequence[str]] = ()

    @property
    def image_url(self) -> str:
        content = self.image or b""
        kind = "png" if content.startswith(b"\x89PNG") else "svg+xml"
        return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class PageOptions:
    title: str = "Individual fairness audit"
    subtitle: str = ""
    before_name: str = "Before"
    after_name: str = "After"
    sections: Sequence[Section] = ()


def render_page(findings: Findings, roster: Roster, options: PageOptions) -> str:
    after, write = findings.after, verdict.formatter(findings.after)
    return _template().render(
        page=options,
        version=__version__,
        verdict=verdict.verdict(after),
        change=verdict.change_statement(findings, options.before_name),
        flip_statements=verdict.flip_statements(findings),
        group_statements=verdict.group_statements(after),
        warnings=verdict.warnings(findings, roster),
        pool=verdict.pool_statement(findings.peers),
        decision=verdict.decision_statement(after),
        is_sampled=findings.peers.is_sampled,
        roster=roster,
        outcomes=after.treatment.outcomes,
        cards=_cards(after, write),
        utility_note=after.utility.note,
        utility=_utility_rows(after, write),
        comparison=_comparison_rows(findings, write),
        histograms=_histograms(findings, write),
        group_panels=_group_panels(findings, write),
        groups_left_out=max(len(after.groups) - GROUPS_SHOWN, 0),
        cases=worst_cases(after.treatment, roster, write),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("redress_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["people"] = people
    return environment.get_template("audit.html")


def _cards(assessment: Assessment, write: Formatter) -> list[dict[str, Any]]:
    treatment = assessment.treatment
    figures, shuffled = treatment.figures(), treatment.shuffled()
    cards = []
    for name in () if treatment.is_constant else fairness_names(treatment.outcomes):
        if name in figures:
            values = figures[name].value, shuffled[name]
            full = 1.0 if name in ("ndcg", "err") else max(values) or 1.0
            cards.append(
                {
                    "title": write.title(name),
                    "meaning": write.meaning(name),
                    "values": [write.value(name, value) for value in values],
                    "widths": [round(100 * value / full, 1) for value in values],
                    "interval": write.interval(name, figures[name]),
                    "is_minor": treatment.lead != "ndcg" and name in ("ndcg", "err"),
                }
            )
    return cards


def _utility_rows(assessment: Assessment, write: Formatter) -> list[list[str]]:
    figures, baseline = assessment.utility.figures, assessment.utility.baseline
    return [
        [write.title(name)]
        + [write.value(name, known[name]) if name in known else "" for known in (figures, baseline)]
        for name in figures
    ]


def _comparison_rows(findings: Findings, write: Formatter) -> list[list[str]]:
    if findings.before is None or findings.change is None:
        return []
    rows = []
    sides = findings.before, findings.after
    figures = [side.treatment.figures() for side in sides]
    levels = [side.treatment.shuffled() for side in sides]
    for name in fairness_names(findings.after.treatment.outcomes):
        if name in findings.change.figures:
            values = [write.value(name, side[name].value) for side in figures]
            shuffled = ", then ".join(
                dict.fromkeys(write.value(name, side[name]) for side in levels)
            )
            change = write.change(name, findings.change.figures[name])
            rows.append([write.title(name), *values, change, shuffled])
    old, new = (side.utility.figures for side in sides)
    for name in [name for name in new if name in old]:
        values = [write.value(name, side[name]) for side in (old, new)]
        change = write.change(name, Estimate(new[name] - old[name]))
        rows.append([write.title(name), *values, change, ""])
    return rows


def _histograms(findings: Findings, write: Formatter) -> list[dict[str, Any]]:
    if findings.after.treatment.is_constant:
        return []
    sides = [side.treatment.measures for side in (findings.after, findings.before) if side]
    return [
        {
            "title": write.title(name),
            "meaning": write.meaning(name),
            **histogram(
                [measures[name] for measures in sides],
                partial(write.value, name),
                is_signed=name == "signed_gap",
            ),
        }
        for name in ("signed_gap", "ndcg")
        if name in sides[0]
    ]


def _group_panels(findings: Findings, write: Formatter) -> list[dict[str, Any]]:
    treatment = findings.after.treatment
    groups = findings.after.groups
    if len(groups) > GROUPS_SHOWN:
        groups = sorted(groups, key=lambda g: (not g.is_disadvantaged, -g.people))[:GROUPS_SHOWN]
    earlier = {g.name: g.figures for g in findings.before.groups} if findings.before else {}
    overall = {name: estimate.value for name, estimate in treatment.figures().items()}
    overall["signed_gap"] = 0.0
    if (favoured := treatment.outcomes.is_favoured) is not None:
        overall["favourable_rate"] = float(favoured[findings.peers.among].mean())
    names: tuple[str, ...] = ("signed_gap", "favourable_rate", "peer_gap_ratio", "disagreement")
    if treatment.outcomes.score is None:
        names = fairness_names(treatment.outcomes)
    panels = []
    for name in () if treatment.is_constant else names:
        now = [group.figures.get(name) for group in groups]
        if not any(now):
            continue
        then = [earlier.get(group.name, {}).get(name) for group in groups]
        marks, line = whiskers([*now, *(e and Estimate(e.value) for e in then)], overall[name])
        rows = [
            {
                "group": group,
                "value": write.value(name, estimate.value) if estimate else "not measured",
                "interval": write.interval(name, estimate) if estimate else "",
                "before": write.value(name, old.value) if old else "",
                "mark": marks[index],
                "earlier_mark": marks[len(groups) + index],
                "is_flagged": group.is_disadvantaged and name == "signed_gap",
            }
            for index, (group, estimate, old) in enumerate(zip(groups, now, then, strict=True))
        ]
        panels.append(
            {"title": write.title(name), "meaning": write.meaning(name), "line": line, "rows": rows}
        )
    return panels
