"""What the verbs return: results that can be read, printed and saved."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.files.outputs.table import OutputTable, write_outputs
from redress_jax.files.storage.atomic import write_json, write_text
from redress_jax.files.storage.audit_folder import FILES, replacing_audit
from redress_jax.files.storage.claims import check_writes
from redress_jax.files.tables.writing import write_table
from redress_jax.keywords import printable
from redress_jax.models.model import Model
from redress_jax.report.audit_cases import Audit, PersonResult, cases_of, find_people
from redress_jax.report.audit_page import framed
from redress_jax.report.audit_text import alarms
from redress_jax.report.provenance import input_files


@dataclass(frozen=True, eq=False)
class AuditResult:
    """What `audit` returns. Printing it gives `text`, and a notebook shows `html`.

    Attributes:
      summary: the content of summary.json.
      nodes: that of nodes.csv, with a row per audited person.
      cases: that of cases.csv: people who are refused what most of their peers get.
      html: that of report.html.
      text: the verdict and the warnings, in plain words.
      columns: how each column of the people's table was read.
      lookup: what `person` looks people up in. Its fields are internal.
    """

    summary: dict[str, Any]
    nodes: pd.DataFrame
    cases: pd.DataFrame
    html: str
    text: str
    lookup: Audit
    _inputs: tuple[Path, ...] = field(default_factory=input_files, kw_only=True)

    @property
    def columns(self) -> dict[str, str]:
        return self.summary["columns"]

    def person(self, id: Any) -> PersonResult:
        """Anybody's peers, differences and outcomes, whether or not they were in the sample."""
        (case,) = cases_of(self.lookup, find_people(self.lookup.people.ids, [id]))
        return PersonResult(case.record, pd.DataFrame(case.record["peers"]), printable(case.text))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write report.html, summary.json, nodes.csv and cases.csv into `folder`."""
        check_writes(self._inputs, audit=folder)
        with replacing_audit(Path(folder)) as target:
            self.write_into(target)

    def write_into(self, folder: Path, predictions: pd.DataFrame | None = None) -> None:
        """For internal use: the files, with no check of what is there."""
        report, summary, nodes, cases = (folder / name for name in FILES)
        write_table(nodes, self.nodes)
        write_table(cases, self.cases)
        write_json(summary, self.summary)
        write_text(report, self.html)
        if predictions is not None:
            write_table(folder / "predictions.csv", predictions)

    def text_with(self, statements: list[str]) -> str:
        """For internal use: `statements` on a fit, after an alarm or else before the verdict."""
        is_alarming = alarms(self.lookup.findings)
        statements = list(map(printable, statements))
        return "\n".join([self.text, *statements] if is_alarming else [*statements, self.text])

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return framed(self.html)


@dataclass(frozen=True, eq=False)
class TrainResult:
    """What `train` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      params: the Flax parameters of the model that was kept; for boosting, a dict of arrays.
      vanilla_params: those of the vanilla model that the budget was held against.
      trace: a row per checkpoint, vanilla's first: `epoch`, `gamma`, the validation `utility` and
        `fairness`, the standard `error` of the change in utility, whether a bound `refused` it,
        and whether it was `chosen`.
      training: the settings and what was chosen, as model.json stores them.
      predictions: what `predict` gives for the training data.
      report: the audit of the model against vanilla.
      text: what was chosen, and how it did on the test data.
      model: for `predict`; its fields are internal.
    """

    params: Any
    vanilla_params: Any
    trace: pd.DataFrame
    training: dict[str, Any]
    predictions: pd.DataFrame
    report: AuditResult
    text: str
    model: Model

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model folder. An earlier model there stays whole until this one is."""
        check_writes(self.report._inputs, model=folder)
        self.model.save(
            Path(folder),
            self.training,
            partial(self.report.write_into, predictions=self.predictions),
        )

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


@dataclass(frozen=True, eq=False)
class RepairResult:
    """What `repair` returns. Printing it gives `text`, and a notebook shows the report.

    Attributes:
      outputs: float64, in the order of the given rows: [n] for one score, and otherwise [n, d].
      table: the given rows and columns, with the repaired outputs in place.
      change: the share that they moved by, which without a budget is at most `max_change`.
      largest_move: the largest absolute change of a single number.
      report: their audit, with the given outputs as `before`.
      text: how far the outputs moved, and to what effect.
      given: the layout of the input, for `save`; its fields are internal.
      model: under a utility budget, the fair layer, for `predict`; its fields are internal.
    """

    outputs: np.ndarray
    table: pd.DataFrame
    change: float
    largest_move: float
    report: AuditResult
    text: str
    given: OutputTable
    model: Model | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `table` as CSV, TSV or Parquet, or the values in the people's order as .npy."""
        check_writes(self.report._inputs, file=path)
        write_outputs(path, self.given, self.table, self.outputs[np.argsort(self.given.people)])

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
