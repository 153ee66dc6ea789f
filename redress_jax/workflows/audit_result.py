"""A finished audit, which can be read, printed and saved."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.analysis.findings import Findings
from redress_jax.data.atomic import write_json, write_text
from redress_jax.data.writing import write_table
from redress_jax.report import verdict
from redress_jax.report.audit_page import PageOptions, render_page
from redress_jax.report.audit_summary import nodes_frame, summarise
from redress_jax.report.roster import Roster

FILES = ("report.html", "summary.json", "nodes.csv")


class AuditResult:
    """What `audit` returns. Printing it gives the verdict and the warnings in plain words."""

    def __init__(
        self, findings: Findings, roster: Roster, page: PageOptions, extras: Mapping[str, Any]
    ) -> None:
        self._findings, self._roster, self._page, self._extras = findings, roster, page, extras

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {**summarise(self._findings, self._roster, self._page.before_name), **self._extras}

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The content of nodes.csv: a row per audited person."""
        return nodes_frame(self._findings, self._roster)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, summary.json and nodes.csv into `folder`."""
        page = render_page(self._findings, self._roster, self._page)
        report, summary, nodes = (Path(folder) / name for name in FILES)
        write_table(nodes, self.nodes)
        write_json(summary, self.summary)
        write_text(report, page)

    def __repr__(self) -> str:
        findings = self._findings
        lines = [
            verdict.verdict(findings.after),
            verdict.change_statement(findings, self._page.before_name),
            *verdict.flip_statements(findings),
            *verdict.group_statements(findings.after),
            f"{verdict.pool_statement(findings.peers)} "
            f"Similarity is by {self._roster.oracle_description}.",
            verdict.decision_statement(findings.after),
            *(f"Warning: {text}" for text in verdict.warnings(findings, self._roster)),
        ]
        return "\n".join(str(line) for line in lines if line is not None)
