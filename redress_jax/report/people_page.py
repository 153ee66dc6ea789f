"""people.html: the worst-treated people, and anybody asked about, each beside their peers.

Each person gets a `Card`, which has rows for the page, a record for programs and a text. The page
itself is templates/people.html.
"""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.auditing.consistency import Consistency, measure_consistency
from redress_jax.auditing.summary import Summary
from redress_jax.metrics.predictions import Predictions
from redress_jax.report.figures import Formatter
from redress_jax.report.pages import render
from redress_jax.report.records import Difference, Records, outcomes, personal_figures

# The page lists so many of the worst-treated people, peers of each, and columns that differ.
WORST_LISTED = 10
PEERS_LISTED = 5
DIFFERENCES_LISTED = 3


class Row(NamedTuple):
    """A person, or one of their peers, as the page shows them."""

    id: str
    similarity: str
    cells: list[str]
    differences: list[Difference]  # the largest ones
    more: int  # how many others there are
    is_other_group: bool = False
    better_in: list[str] | None = None  # the columns that favour this peer, if they were favoured


class Card(NamedTuple):
    """One person beside their peers."""

    figure: str  # the person's signed gap or NDCG
    outcome: str  # how they stand, in a phrase
    headings: list[str]  # of the rows' cells
    rows: list[Row]  # the person, then their peers
    record: dict[str, Any]  # the same for programs

    @property
    def text(self) -> str:
        lines = [f"Person {self.record['id']} {self.outcome}."]
        lines += [self._peer_line(row) for row in self.rows[1:]]
        return "\n".join(lines)

    def _peer_line(self, row: Row) -> str:
        facts = [f"similarity {row.similarity}"]
        for heading, cell in zip(self.headings, row.cells, strict=True):
            if cell != "":
                facts.append(f"{heading.lower()} {cell}")
        differences = [f"{one.column} {one.own} -> {one.other}" for one in row.differences]
        if row.more:
            differences.append(f"{row.more} more")
        line = f"  Peer {row.id}: {', '.join(facts)}"
        if differences:
            line += f"; differs in {', '.join(differences)}"
        return line


@dataclass(frozen=True, eq=False)
class PersonResult:
    """What `AuditResult.person` returns. Printing it gives `text`.

    Attributes:
      summary: their figures, the number of `candidates` who tie included, and their `peers`.
      peers: a row per peer, closest first: their outcomes, and the columns in which they differ.
      text: the same in plain words.
    """

    summary: dict[str, Any]
    peers: pd.DataFrame
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        first_line = html.escape(self.text.splitlines()[0])
        table = self.peers.to_html(index=False) if len(self.peers) else ""
        return f"<p>{first_line}</p>{table}"


def render_people(records: Records, summary: Summary, asked: Sequence[Card]) -> str:
    """The page, with the cards of the people `asked` about and those of the worst-treated."""
    return render(
        "people.html",
        summary=summary,
        asked=asked,
        worst=_worst_cards(records, Formatter(summary)),
        id_name=records.people.ids.column or "Row",
        has_features=records.people.features is not None,
    )


def cards_of(records: Records, summary: Summary, people: Sequence[int]) -> list[Card]:
    """Those of any `people` (indices), whether or not they were in the sample."""
    if not len(people):
        return []
    peers = records.findings.peers.of(np.unique(people))
    sides = [measure_consistency(peers, side.predictions) for side in records.findings.sides]
    maker = _CardMaker(records, sides, Formatter(summary))
    places = np.searchsorted(peers.rows, people)
    return [maker.card(place, np.arange(peers.counts[place])) for place in places]


def _worst_cards(records: Records, write: Formatter) -> list[Card]:
    """The cases beside their favoured peers, and then those who are furthest behind theirs."""
    after = records.findings.after.consistency
    cases = records.cases
    maker = _CardMaker(records, [after], write)
    cards = []
    is_judged = cases.unexplained is not None
    for place, slots in zip(cases.places[:WORST_LISTED], cases.slots, strict=False):
        opposed_slots = slots[slots >= 0]
        cards.append(maker.card(place, opposed_slots[:PEERS_LISTED], is_judged))
    is_case = np.isin(after.furthest_behind, cases.places)
    others = after.furthest_behind[~is_case]
    for place in others[: WORST_LISTED - len(cards)]:
        closest_slots = np.arange(min(after.peers.counts[place], PEERS_LISTED))
        cards.append(maker.card(place, closest_slots))
    return cards


class _Shown(NamedTuple):
    """The people on one card."""

    people: np.ndarray  # the person, and then their peers
    similarities: list[float]  # to each peer
    differences: list[list[Difference]]  # from each peer


class _CardMaker:
    """Makes the cards of any of the people who are audited in `sides`."""

    def __init__(self, records: Records, sides: list[Consistency], write: Formatter) -> None:
        """`sides` are the outputs, and any before them."""
        self.records = records
        self.sides = sides
        self.write = write
        self.figures = _side_by_side([personal_figures(side) for side in sides])

    def card(self, place: int, slots: np.ndarray, is_judged: bool = False) -> Card:
        """For a `place` among the audited, with the peers in these `slots` of their list."""
        peers = self.sides[0].peers
        person = peers.rows[place]
        others = peers.drawn.people[place, slots]
        similarities = peers.similarities[place, slots].tolist()
        differences = self.records.differences(np.full(len(others), person), others)
        shown = _Shown(np.r_[person, others], similarities, differences)

        columns = _outcome_columns(self.sides[0].predictions, shown.people, self.write)
        for role, names in self.records.roles_of(shown.people).items():
            columns[role.title()] = names
        figure, outcome = _standing(self.sides[0], place, self.write)
        return Card(
            figure=figure,
            outcome=outcome,
            headings=list(columns),
            rows=self._rows(shown, columns, is_judged),
            record=self._record(shown, place),
        )

    def _rows(self, shown: _Shown, columns: dict[str, Any], is_judged: bool) -> list[Row]:
        ids = [self.records.id_of(person) for person in shown.people]
        groups = self.records.roles_of(shown.people).get("group")
        cells = []
        for values in zip(*columns.values(), strict=True):
            cells.append([value or "" for value in values])

        rows = [Row(ids[0], similarity="", cells=cells[0], differences=[], more=0)]
        for peer, differences in enumerate(shown.differences):
            line = peer + 1
            better_in = [one.column for one in differences if one.favours > 0]
            row = Row(
                id=ids[line],
                similarity=f"{shown.similarities[peer]:.3f}",
                cells=cells[line],
                differences=differences[:DIFFERENCES_LISTED],
                more=len(differences[DIFFERENCES_LISTED:]),
                is_other_group=groups is not None and groups[line] != groups[0],
                better_in=better_in if is_judged else None,
            )
            rows.append(row)
        return rows

    def _record(self, shown: _Shown, place: int) -> dict[str, Any]:
        ids = [self.records.id_of(person) for person in shown.people]
        roles = self.records.roles_of(shown.people)
        outcomes_by_side = [outcomes(side.predictions, shown.people) for side in self.sides]
        facts = roles | _side_by_side(outcomes_by_side)

        peer_records = []
        for peer, differences in enumerate(shown.differences):
            line = peer + 1
            peer_record = {
                "id": ids[line],
                "similarity": shown.similarities[peer],
                **_plain_row(facts, line),
                "differences": {one.column: [one.own, one.other] for one in differences},
            }
            peer_records.append(peer_record)
        return {
            "id": ids[0],
            **_plain_row(roles, 0),
            **_plain_row(self.figures, place),
            "candidates": int(self.sides[0].peers.candidates[place]),
            "peers": peer_records,
        }


def _standing(consistency: Consistency, place: int, write: Formatter) -> tuple[str, str]:
    """A person's main figure, and a phrase on how they stand among their peers."""
    peers = consistency.peers
    score = consistency.predictions.score
    own = {name: figure.values[place] for name, figure in consistency.by_person.items()}
    person = peers.rows[place]
    count = peers.counts[place]
    candidates = peers.candidates[place]
    if not count:
        scored = "" if score is None else f"scores {write.score(score[person])} and "
        return "", f"{scored}has no peers: nobody is similar enough"

    if score is None:
        figure = f"NDCG {own['ndcg']:.1%}"
        text = f"has an NDCG of {own['ndcg']:.1%} out of 100%"
    else:
        figure = write.score(own["signed_gap"], "+")
        peers_mean = score[person] - own["signed_gap"]
        text = f"scores {write.score(score[person])}; peers {write.score(peers_mean)}"
    has_tie = candidates > count
    if "disagreement" in own:
        share = own["disagreement"]
        how_many = f"{share:.0%}" if has_tie else f"{round(count * share)} of {count}"
        text += f"; {how_many} get another decision"
    if has_tie:
        text += f"; these are means over {candidates:,} people, who tie for {count} places"
    return figure, text


def _side_by_side(sides: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The columns of the first side, then those of any second with "_before" in their names."""
    columns = dict(sides[0])
    for before in sides[1:]:
        columns |= {f"{name}_before": values for name, values in before.items()}
    return columns


def _plain_row(columns: dict[str, np.ndarray], row: int) -> dict[str, Any]:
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
        directions = values / np.where(lengths == 0, 1, lengths)[:, None]
        cosines = directions[1:] @ directions[0]
        similarities = [f"{(cosine + 1) / 2:.3f}" for cosine in cosines]
        columns = {"Output similarity": ["", *similarities]}
    decisions = predictions.decision_names(rows)
    if decisions is not None:
        columns["Decision"] = decisions
    return columns
