"""What an audit returns: a result that can be read, printed and saved."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.common.atomic import write_json, write_text
from redress_jax.common.keywords import printable
from redress_jax.files.people.ids import Ids, find_people
from redress_jax.files.people.oracles import SimilarityMeasure
from redress_jax.files.storage import audit_folder
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.tables.writing import write_table
from redress_jax.report.audit_text import alarms
from redress_jax.report.pages import framed
from redress_jax.report.people_page import PersonResult, cards_of
from redress_jax.report.records import Records


class Lookup(NamedTuple):
    records: Records
    similarity: SimilarityMeasure
    ids: Ids  # everybody's, copies included
    places: np.ndarray  # each one's row in the records. A copy has that of its original.


@dataclass(frozen=True, eq=False)
class AuditResult:
    """What `audit` returns. Printing it gives `text`, and a notebook shows `html`.

    Attributes:
      summary: the content of summary.json, which names nobody.
      nodes: that of nodes.csv, with a row per audited person.
      cases: that of cases.csv: people who are refused what most of their peers get.
      html: that of report.html, which names nobody.
      people_html: that of people.html, which shows the worst-treated people beside their peers.
      text: the verdict and the warnings, in plain words.
      columns: how each column of the people's table was read.
      lookup: what `person` looks people up in. Its fields are internal.
    """

    summary: dict[str, Any]
    nodes: pd.DataFrame
    cases: pd.DataFrame
    html: str
    people_html: str
    text: str
    lookup: Lookup
    _inputs: tuple[Path, ...] = field(default=(), kw_only=True)  # which saving must not replace

    @property
    def columns(self) -> dict[str, str]:
        return self.summary["columns"]

    def person(self, id: Any) -> PersonResult:
        """Anybody's peers, differences and outcomes, whether or not they were in the sample."""
        (row,) = find_people(self.lookup.ids, [id])
        (card,) = cards_of(self.lookup.records, self.summary, [self.lookup.places[row]])
        return PersonResult(card.record, pd.DataFrame(card.record["peers"]), printable(card.text))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html and summary.json into `folder`, and the people's files beside them.

        Those are nodes.csv, cases.csv and people.html, and only their owner can read them.
        """
        check_writes(self._inputs, audit=folder)
        with audit_folder.replacing_audit(Path(folder)) as staged:
            self.write_report(staged)
            self.write_records(staged)

    def write_report(self, folder: Path) -> None:
        """For internal use: the files that name nobody, with no check of what is there."""
        write_json(folder / audit_folder.SUMMARY, self.summary)
        write_text(folder / audit_folder.REPORT, self.html)

    def write_records(self, folder: Path) -> None:
        """For internal use: the files on people, with no check of what is there."""
        write_table(folder / audit_folder.NODES, self.nodes, is_private=True)
        write_table(folder / audit_folder.CASES, self.cases, is_private=True)
        write_text(folder / audit_folder.PEOPLE, self.people_html, is_private=True)

    def text_with(self, statements: list[str]) -> str:
        """For internal use: `statements` on a fit, after an alarm or else before the verdict."""
        lines = [printable(text) for text in statements]
        return "\n".join([self.text, *lines] if alarms(self.summary) else [*lines, self.text])

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return framed(self.html)
