"""The audit page's section on the peers themselves: how close they are, and if that matters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from redress_jax.analysis.closeness import Closeness
from redress_jax.analysis.findings import Findings
from redress_jax.analysis.peers import Peers
from redress_jax.report.figures import Formatter
from redress_jax.report.verdict import rerun_name

COLUMNS_SHOWN = 40


def similarity_statement(peers: Peers) -> str:
    similarities = peers.similarities[:, : peers.k]
    low, middle = np.quantile(similarities[similarities > 0], [0.1, 0.5])
    return f"A typical peer has a similarity of {middle:.3f}, and 9 in 10 have {low:.3f} or more."


def closeness_rows(columns: Sequence[Closeness]) -> list[list[str]]:
    """If there are too many, those in which peers are least alike."""
    shown = list(columns)
    if len(shown) > COLUMNS_SHOWN:
        shown.sort(key=lambda each: -each.peers / (each.random or 1))
    rows = []
    for column, kind, peers, random, far in shown[:COLUMNS_SHOWN]:
        name = f"Column {column}" if column.isdecimal() else column
        if far is None:
            rows.append([name, f"the same in {1 - peers:.0%}", "", f"the same in {1 - random:.0%}"])
            continue
        unit = " days" * (kind == "date")
        typical, most, anybody = (
            f"{float(f'{size:.3g}'):,.10g}{unit}" for size in (peers, far, random)
        )
        rows.append([name, f"{typical} apart", f"within {most}", f"{anybody} apart"])
    if more := len(shown[COLUMNS_SHOWN:]):
        rows.append([f"{more:,} closer columns are in summary.json", "", "", ""])
    return rows


def rerun_rows(findings: Findings, write: Formatter) -> list[list[Any]]:
    lead, rows = findings.after.treatment.lead, []
    for rerun in findings.reruns:
        figure = write.value(lead, rerun.figure.value), write.interval(lead, rerun.figure)
        change = [write.change(lead, rerun.change) if rerun.change else ""] * bool(findings.change)
        outcome = "survives" if rerun.survives else "does not survive"
        rows.append([rerun_name(rerun).capitalize(), f"{rerun.people:,}", figure, *change, outcome])
    return rows
