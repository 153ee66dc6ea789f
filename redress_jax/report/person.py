"""Looking up anybody in a finished audit, also outside its sample."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.analysis.findings import Findings
from redress_jax.analysis.treatment import measure_treatment
from redress_jax.errors import InputError
from redress_jax.report.audit_cases import Case, make_cases
from redress_jax.report.roster import Roster
from redress_jax.tables.ids import Ids
from redress_jax.tables.reading import read_table

MAX_SHOWN = 1000


@dataclass(frozen=True, eq=False)
class PersonResult:
    """What `AuditResult.person` returns. Printing it gives `text`.

    Attributes:
      summary: the person's entry in the `people` of summary.json.
      peers: a row per peer, closest first: their outcomes, and the columns in which they differ.
      text: the same in plain words.
    """

    summary: dict[str, Any]
    peers: pd.DataFrame
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        table = self.peers.to_html(index=False) if len(self.peers) else ""
        return f"<p>{html.escape(self.text.splitlines()[0])}</p>{table}"


@dataclass(frozen=True, eq=False)
class PersonLookup:
    findings: Findings
    roster: Roster

    def cases(self, people: Sequence[int]) -> list[Case]:
        if not len(people):
            return []
        rows, findings = np.unique(people), self.findings
        peers = findings.peers.of(rows)
        sides = [side.treatment.outcomes for side in (findings.after, findings.before) if side]
        treatments = [measure_treatment(peers, outcomes) for outcomes in sides]
        return make_cases(treatments, self.roster, np.searchsorted(rows, people), peers.k)

    def result(self, id: Any) -> PersonResult:
        (case,) = self.cases(find_people(self.roster.people.ids, [id]))
        return PersonResult(case.record, pd.DataFrame(case.record["peers"]), case.text)


def find_people(ids: Ids, wanted: Any) -> list[int]:
    """The rows of one id or several."""
    if wanted is None:
        return []
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    texts = list(dict.fromkeys(str(one) for one in (wanted if is_several else [wanted])))
    if len(texts) > MAX_SHOWN:
        raise InputError(f"`person` takes up to {MAX_SHOWN:,} ids, not {len(texts):,}.")
    if not texts:
        return []
    # The second column keeps an empty id from passing for a blank row.
    table = read_table(pd.DataFrame({"id": texts, "place": range(len(texts))}), name="`person`")
    rows = ids.find(table, "id")
    if (rows < 0).any():
        known = (
            f"an id in the column {ids.column!r}"
            if ids.column
            else f"a row number from 0 to {len(ids) - 1:,}"
        )
        raise InputError(f"`person` must be {known}, but is {texts[rows.argmin()][:60]!r}.")
    return rows.tolist()
