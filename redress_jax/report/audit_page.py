"""An audit for people: one HTML page that loads nothing and runs no script."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import jinja2

from redress_jax.analysis.findings import Assessment, Findings
from redress_jax.report import headline, verdict
from redress_jax.report.audit_cases import Case, worst_cases
from redress_jax.report.audit_charts import histogram
from redress_jax.report.audit_groups import GROUPS_SHOWN, group_sections
from redress_jax.report.audit_peers import closeness_rows, rerun_rows, similarity_statement
from redress_jax.report.audit_text import answers
from redress_jax.report.cautions import audit_warnings
from redress_jax.report.figures import Formatter, fairness_names, people
from redress_jax.report.roster import Roster
from redress_jax.version import __version__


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


def render_page(
    findings: Findings, roster: Roster, options: PageOptions, asked: Sequence[Case] = ()
) -> str:
    after, write = findings.after, verdict.formatter(findings.after)
    is_tainted = after.disadvantaged and findings.change_level == "fairer"
    return _template().render(
        page=options,
        version=__version__,
        headline=headline.overall_headline(findings),
        tone="flagged-group" if headline.alarms(findings) else after.level or "none",
        answers=answers(findings, options.before_name),
        change=verdict.change_statement(findings, options.before_name),
        change_tone="unclear" if is_tainted else findings.change_level,
        widened=[headline.widening_text(findings, gap) for gap in findings.widened[:GROUPS_SHOWN]],
        flip_statements=verdict.flip_statements(findings),
        warnings=audit_warnings(findings, roster),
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
        groupings=group_sections(findings, write),
        closeness=closeness_rows(findings.closeness),
        similarity=similarity_statement(findings.peers),
        lead_title=write.title(after.treatment.lead),
        reruns=rerun_rows(findings, write),
        cases=worst_cases(after.treatment, roster),
        asked=asked,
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
    environment.filters["people"] = people
    return environment.get_template("audit.html")


def _cards(assessment: Assessment, write: Formatter) -> list[dict[str, Any]]:
    treatment = assessment.treatment
    figures, shuffled = treatment.figures, treatment.shuffled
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
    baseline = assessment.utility.baseline
    return [
        [
            write.title(name),
            write.value(name, estimate.value),
            write.interval(name, estimate),
            write.value(name, baseline[name]) if name in baseline else "",
        ]
        for name, estimate in assessment.utility.estimates.items()
    ]


def _comparison_rows(findings: Findings, write: Formatter) -> list[list[str]]:
    if findings.before is None or findings.change is None:
        return []
    rows = []
    sides = findings.before, findings.after
    figures = [side.treatment.figures for side in sides]
    levels = [side.treatment.shuffled for side in sides]
    for name in fairness_names(findings.after.treatment.outcomes):
        if name in findings.change.figures:
            values = [write.value(name, side[name].value) for side in figures]
            shuffled = ", then ".join(
                dict.fromkeys(write.value(name, side[name]) for side in levels)
            )
            change = write.change(name, findings.change.figures[name])
            rows.append([write.title(name), *values, change, shuffled])
    old, new = (side.utility.figures for side in sides)
    for name, estimate in findings.utility_changes.items():
        values = [write.value(name, side[name]) for side in (old, new)]
        rows.append([write.title(name), *values, write.change(name, estimate), ""])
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
                [measures[name].values for measures in sides],
                partial(write.value, name),
                is_signed=name == "signed_gap",
            ),
        }
        for name in ("signed_gap", "ndcg")
        if name in sides[0]
    ]
