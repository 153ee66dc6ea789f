"""people.html: the worst-treated people, and anybody asked about, each beside their peers."""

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
        table = self.peers.to_html(index=False) if len(self.peers) else ""
        return f"<p>{html.escape(self.text.splitlines()[0])}</p>{table}"


def render_people(records: Records, summary: Summary, asked: Sequence[Card]) -> str:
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
        cards.append(maker.card(place, slots[slots >= 0][:PEERS_LISTED], is_judged))
    others = after.furthest_behind[~np.isin(after.furthest_behind, cases.places)]
    for place in others[: WORST_LISTED - len(cards)]:
        cards.append(maker.card(place, np.arange(min(after.peers.counts[place], PEERS_LISTED))))
    return cards


class _CardMaker:
    def __init__(self, records: Records, sides: list[Consistency], write: Formatter) -> None:
        """`sides` are the outputs, and any before them."""
        self.records = records
        self.sides = sides
        self.write = write
        self.figures = _side_by_side([personal_figures(side) for side in sides])

    def card(self, place: int, slots: np.ndarray, is_judged: bool = False) -> Card:
        """For a `place` among the audited, with the peers in these `slots` of their list."""
        records = self.records
        after = self.sides[0]
        peers = self.sides[0].peers
        person = peers.rows[place]
        others = peers.drawn.people[place, slots]
        shown = np.r_[person, others]
        roles = records.roles_of(shown)
        facts = roles | _side_by_side([outcomes(side.predictions, shown) for side in self.sides])
        columns = _outcome_columns(after.predictions, shown, self.write)
        columns |= {role.title(): names for role, names in roles.items()}
        cells = [[cell or "" for cell in row] for row in zip(*columns.values(), strict=True)]

        rows = [Row(records.id_of(person), "", cells[0], [], 0)]
        peer_records = []
        compared = records.differences(np.full(len(others), person), others)
        for line, differences in enumerate(compared, 1):
            name = records.id_of(shown[line])
            similarity = float(peers.similarities[place, slots[line - 1]])
            better_in = [each.column for each in differences if each.favours > 0]
            row = Row(
                name,
                f"{similarity:.3f}",
                cells[line],
                differences[:DIFFERENCES_LISTED],
                more=len(differences[DIFFERENCES_LISTED:]),
                is_other_group="group" in roles and roles["group"][line] != roles["group"][0],
                better_in=better_in if is_judged else None,
            )
            rows.append(row)
            changes = {each.column: [each.own, each.other] for each in differences}
            peer_records.append(
                {
                    "id": name,
                    "similarity": similarity,
                    **_plain(facts, line),
                    "differences": changes,
                }
            )

        record = {"id": rows[0].id, **_plain(roles, 0), **_plain(self.figures, place)}
        record |= {"candidates": int(peers.candidates[place]), "peers": peer_records}
        figure, outcome = _standing(after, place, self.write)
        return Card(figure, outcome, list(columns), rows, record)


def _standing(consistency: Consistency, place: int, write: Formatter) -> tuple[str, str]:
    peers = consistency.peers
    score = consistency.predictions.score
    own = {name: each.values[place] for name, each in consistency.by_person.items()}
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
        usual = score[person] - own["signed_gap"]
        text = f"scores {write.score(score[person])}; peers {write.score(usual)}"
    share = own.get("disagreement")
    if share is not None:
        some = f"{share:.0%}" if candidates > count else f"{round(count * share)} of {count}"
        text += f"; {some} get another decision"
    if candidates > count:
        text += f"; these are means over {candidates:,} people, who tie for {count} places"
    return figure, text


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
    decisions = predictions.decision_names(rows)
    if decisions is not None:
        columns["Decision"] = decisions
    return columns
