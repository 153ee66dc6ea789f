"""A finished audit, which can be read, printed and saved."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from redress_jax.data.writing import write_table
from redress_jax.files.atomic import write_json, write_text
from redress_jax.files.audit_folder import FILES, replacing_audit
from redress_jax.report.audit_cases import Audit, PersonResult, cases_of, find_people
from redress_jax.report.audit_page import framed


@dataclass(frozen=True, eq=False)
class AuditResult:
    """What `audit` returns. Printing it gives `text`, and a notebook shows `html`.

    Attributes:
      summary: the content of summary.json.
      nodes: that of nodes.csv, with a row per audited person.
      html: that of report.html.
      text: the verdict and the warnings, in plain words.
      lookup: what `person` looks people up in. Its fields are internal.
    """

    summary: dict[str, Any]
    nodes: pd.DataFrame
    html: str
    text: str
    lookup: Audit

    def person(self, id: Any) -> PersonResult:
        """Anybody's peers, differences and outcomes, whether or not they were in the sample."""
        (case,) = cases_of(self.lookup, find_people(self.lookup.people.ids, [id]))
        return PersonResult(case.record, pd.DataFrame(case.record["peers"]), case.text)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, summary.json and nodes.csv into `folder`."""
        with replacing_audit(Path(folder)) as target:
            write_audit_files(self, target)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return framed(self.html)


def write_audit_files(result: AuditResult, folder: Path) -> None:
    report, summary, nodes = (folder / name for name in FILES)
    write_table(nodes, result.nodes)
    write_json(summary, result.summary)
    write_text(report, result.html)
