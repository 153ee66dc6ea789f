"""Single people beside their closest peers: the worst-treated ones, and anybody asked about."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.auditing.consistency import Consistency, measure_consistency
from redress_jax.auditing.findings import Findings
from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.oracles import SimilarityMeasure
from redress_jax.files.tables.reading import read_table
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import Predictions
from redress_jax.report.differences import Difference, Differences
from redress_jax.report.figures import Formatter

# The report lists so many of the worst-treated people, peers of each, and columns that differ.
WORST_LISTED, PEERS_LISTED, DIFFERENCES_LISTED = 10, 5, 3
MAX_ASKED = 1000  # More people would make the page too large to open.


@dataclass(frozen=True, eq=False)
class Audit:
    """The findings with the people whom they are about. Every part of a report is made from it."""

    findings: Findings
    people: Dataset
    similarity: SimilarityMeasure
    notices: list[str]
    warnings: list[str]

    def id_of(self, person: int) -> str:
        return self.people.ids.texts[int(person)].as_py()

    def categories_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The group and the label of each of `rows`, if given; None where one is missing."""
        return {
            role: np.array([*found.names, None], dtype=object)[found.codes[rows]]
            for role, found in self._categories.items()
            if found is not None
        }

    @cached_property
    def differences(self) -> Differences:
        after = self.findings.after.consistency
        return Differences(self.people, after.predictions, after.peers.order)

    @cached_property
    def _categories(self) -> dict[str, Categories | None]:
        return {"group": self.people.groups, "label": self.people.labels}


class Row(NamedTuple):
    """A person, or one of their peers, as the page shows them."""

    id: str
    similarity: str
    cells: list[str]
    differences: list[Difference]  # the largest ones
    more: int  # how many others there are
    is_other_group: bool = False
    better_in: list[str] | None = None  # the columns that favour this peer, if they were favoured


class Case(NamedTuple):
    figure: str  # the person's signed gap or NDCG
    outcome: str  # how they stand, in a phrase
    headings: list[str]  # of the rows' cells
    rows: list[Row]  # the person, then their peers
    record: dict[str, Any]  # for summary.json

    @property
    def text(self) -> str:
        lines = [f"Person {self.record['id']} {self.outcome}."]
        for row in self.rows[1:]:
            cells = zip(["Similarity", *self.headings], [row.similarity, *row.cells], strict=True)
            parts = [f"{heading.lower()} {cell}" for heading, cell in cells if cell != ""]
            differences = [f"{d.column} {d.own} -> {d.other}" for d in row.differences]
            if row.more:
                differences.append(f"{row.more} more")
            ending = f"; differs in {', '.join(differences)}" if differences else ""
            lines.append(f"  Peer {row.id}: {', '.join(parts)}{ending}")
        return "\n".join(lines)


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


def find_people(ids: Ids, wanted: Any) -> list[int]:
    """The rows of one id or several."""
    if wanted is None:
        return []
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    texts = list(dict.fromkeys(str(one) for one in (wanted if is_several else [wanted])))
    if len(texts) > MAX_ASKED:
        raise InputError(f"`person` takes up to {MAX_ASKED:,} ids, not {len(texts):,}.")
    if not texts:
        return []
    # The second column keeps an empty id from passing for a blank row.
    table = read_table(pd.DataFrame({"id": texts, "place": range(len(texts))}), name="`person`")
    rows = ids.find(table, "id")
    if (rows < 0).any():
        known = f"a row number from 0 to {len(ids) - 1:,}"
        known = f"an id in the column {ids.column!r}" if ids.column else known
        raise InputError(f"`person` must be {known}, but is {texts[rows.argmin()][:60]!r}.")
    return rows.tolist()


def worst_cases(audit: Audit) -> list[Case]:
    after = audit.findings.after.consistency
    return _cases(audit, [after], after.worst(WORST_LISTED), PEERS_LISTED, prefers_opposed=True)


def opposed_peers(consistency: Consistency, places: np.ndarray) -> np.ndarray:
    """[places, k]: which of these audited people's peers get another decision than they do."""
    peers, decisions = consistency.peers, consistency.predictions.decisions
    lists = peers.drawn.people[places, : peers.k]
    if decisions is None:
        return np.zeros(lists.shape, bool)
    return (lists >= 0) & (decisions[lists] != decisions[peers.rows[places], None])


def cases_of(audit: Audit, people: Sequence[int]) -> list[Case]:
    """The cases of any `people` (indices), whether or not they were in the sample."""
    if not len(people):
        return []
    peers = audit.findings.peers.of(np.unique(people))
    sides = [measure_consistency(peers, side.predictions) for side in audit.findings.sides]
    return _cases(audit, sides, np.searchsorted(peers.rows, people), peers.k)


def personal_figures(consistency: Consistency) -> dict[str, np.ndarray]:
    """The score, the decision and the figures of each audited person."""
    figures = {name: each.values for name, each in consistency.by_person.items()}
    for name in ("ndcg", "err"):  # Similarities are float32, so further digits are noise.
        figures[name] = figures[name].astype(np.float32)
    return _outcomes(consistency.predictions, consistency.peers.rows) | figures


def _cases(
    audit: Audit,
    sides: list[Consistency],
    places: np.ndarray,
    most: int,
    *,
    prefers_opposed: bool = False,
) -> list[Case]:
    """For these `places` among the audited, with `most` peers each. `sides` are after, before.

    With `prefers_opposed`, a person of cases.csv stands beside the peers of the other decision.
    """
    peers, cases = sides[0].peers, []
    write = Formatter(sides[0].predictions, peers.k)
    figures = _side_by_side([personal_figures(side) for side in sides])
    for place, is_opposed in zip(places, opposed_peers(sides[0], places), strict=True):
        is_case = prefers_opposed and place in sides[0].cases
        slots = (np.flatnonzero(is_opposed) if is_case else np.arange(peers.counts[place]))[:most]
        person, others = peers.rows[place], peers.drawn.people[place, slots]
        shown, compared = (
            np.r_[person, others],
            audit.differences.between(np.full(len(others), person), others),
        )
        categories = audit.categories_of(shown)
        columns = _outcome_columns(sides[0].predictions, shown, write)
        columns |= {role.title(): names for role, names in categories.items()}
        facts = categories | _side_by_side([_outcomes(side.predictions, shown) for side in sides])
        cells = [[cell or "" for cell in row] for row in zip(*columns.values(), strict=True)]
        rows, records = [Row(audit.id_of(person), "", cells[0], [], 0)], []
        for index, (peer, slot, differences) in enumerate(
            zip(others, slots, compared, strict=True), 1
        ):
            name, similarity = audit.id_of(peer), float(peers.similarities[place, slot])
            largest, rest = differences[:DIFFERENCES_LISTED], differences[DIFFERENCES_LISTED:]
            groups = categories.get("group")
            better = [each.column for each in differences if each.favours > 0]
            is_judged = (
                is_case and sides[0].predictions.favourable and audit.people.features is not None
            )
            marks = groups is not None and groups[index] != groups[0], better if is_judged else None
            rows.append(Row(name, f"{similarity:.3f}", cells[index], largest, len(rest), *marks))
            records.append({"id": name, "similarity": similarity, **_plain(facts, index)})
            records[-1]["differences"] = {
                each.column: [each.own, each.other] for each in differences
            }
        record = {"id": audit.id_of(person), **_plain(categories, 0), **_plain(figures, place)}
        record |= {"candidates": int(peers.candidates[place]), "peers": records}
        cases.append(Case(*_standing(sides[0], place, write), list(columns), rows, record))
    return cases


def _standing(consistency: Consistency, place: int, write: Formatter) -> tuple[str, str]:
    peers, score = consistency.peers, consistency.predictions.score
    own = {name: each.values[place] for name, each in consistency.by_person.items()}
    person, count, candidates = peers.rows[place], peers.counts[place], peers.candidates[place]
    if not count:
        scored = "" if score is None else f"scores {write.score(score[person])} and "
        return "", f"{scored}has no peers: nobody is similar enough"
    if score is None:
        figure = f"NDCG {own['ndcg']:.1%}"
        text = f"has an NDCG of {own['ndcg']:.1%} out of 100%"
    else:
        figure = write.score(own["signed_gap"], "+")
        usual = score[person] - own["signed_gap"]
        text = f"scores {write.score(score[person])}; peers {write.score(usual)}"
    if (share := own.get("disagreement")) is not None:
        some = f"{share:.0%}" if candidates > count else f"{round(count * share)} of {count}"
        text += f"; {some} get another decision"
    if candidates > count:
        text += f"; these are means over {candidates:,} people, who tie for {count} places"
    return figure, text


def _outcomes(predictions: Predictions, rows: np.ndarray) -> dict[str, np.ndarray]:
    score, decisions = predictions.score, predictions.decision_names(rows)
    found = {"score": None if score is None else score[rows], "decision": decisions}
    return {name: values for name, values in found.items() if values is not None}


def _side_by_side(sides: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The columns of the first side, then those of any second with "_before" in their names."""
    return sides[0] | {f"{name}_before": each for side in sides[1:] for name, each in side.items()}


def _plain(columns: dict[str, np.ndarray], row: int) -> dict[str, Any]:
    """One row in Python's own types, with None for NaN."""
    values = {name: each.item(row) for name, each in columns.items()}
    return {name: None if pd.isna(value) else value for name, value in values.items()}


def _outcome_columns(predictions: Predictions, rows: np.ndarray, write: Formatter) -> dict:
    """The outputs of a person and their peers, by heading, as the page writes them."""
    values = predictions.values[rows]
    columns: dict[str, Any]
    if predictions.score is not None:
        columns = {"Score": [write.score(score) for score in predictions.score[rows]]}
    elif predictions.kind == "probabilities":
        columns = {"Probability": [f"{highest:.1%}" for highest in values.max(axis=1)]}
    else:
        lengths = np.linalg.norm(values, axis=1)
        unit = values / np.where(lengths == 0, 1, lengths)[:, None]
        columns = {"Output similarity": ["", *(f"{s:.3f}" for s in (unit[1:] @ unit[0] + 1) / 2)]}
    if (decisions := predictions.decision_names(rows)) is not None:
        columns["Decision"] = decisions
    return columns
