"""One person beside their closest peers: the worst-treated people, and anybody asked about."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from redress_jax.analysis.treatment import Treatment
from redress_jax.report.figures import Formatter
from redress_jax.report.roster import Roster

WORST_LISTED = 10
PEERS_SHOWN = 5  # of each of the worst-treated
DIFFERENCES_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Case:
    figure: str  # how the person stands
    outcome: str  # the same in a phrase
    headings: list[str]
    rows: list[dict[str, Any]]  # for the page: the person, then their peers
    record: dict[str, Any]  # for programs

    @property
    def text(self) -> str:
        lines = [f"Person {self.record['id']} {self.outcome}."]
        for row in self.rows[1:]:
            cells = zip(self.headings, row["cells"], strict=True)
            parts = [f"similarity {row['similarity']}"]
            parts += [f"{heading.lower()} {cell}" for heading, cell in cells if cell != ""]
            differences = [f"{d.column} {d.own} -> {d.other}" for d in row["differences"]]
            differences += [f"{row['more']} more"] * bool(row["more"])
            ending = f"; differs in {', '.join(differences)}" if differences else ""
            lines.append(f"  Peer {row['id']}: {', '.join(parts)}{ending}")
        return "\n".join(lines)


def worst_cases(treatment: Treatment, roster: Roster) -> list[Case]:
    return make_cases([treatment], roster, treatment.worst(WORST_LISTED), PEERS_SHOWN)


def personal_figures(treatment: Treatment) -> dict[str, np.ndarray]:
    """The outcomes and measures of each audited person."""
    measures = {name: measure.values for name, measure in treatment.measures.items()}
    for name in ("ndcg", "err"):  # They rest on float32: further digits are noise.
        measures[name] = measures[name].astype(np.float32)
    return _outcomes(treatment, treatment.peers.rows) | measures


def make_cases(sides: list[Treatment], roster: Roster, places: np.ndarray, most: int) -> list[Case]:
    """For these `places` among the audited. `sides` are the treatment, and any before it."""
    treatment, peers, cases = sides[0], sides[0].peers, []
    write = Formatter(treatment.outcomes, peers.k)
    figures = _of_sides([personal_figures(side) for side in sides])
    for place in places:
        person, count = peers.rows[place], int(peers.counts[place])
        shown = np.r_[person, peers.drawn.people[place, : min(count, most)]]
        roles = roster.categories_of(shown)
        columns = _outcome_columns(treatment, shown, write)
        columns |= {role.title(): names for role, names in roles.items()}
        facts = roles | _of_sides([_outcomes(side, shown) for side in sides])
        rows, records = [], []
        for index, other in enumerate(shown):
            differences = roster.differences(person, other)
            similarity = float(peers.similarities[place, index - 1])
            cells = [each[index] for each in columns.values()]
            rows.append(
                {
                    "id": roster.id_of(other),
                    "similarity": f"{similarity:.3f}" if index else "",
                    "cells": ["" if cell is None else cell for cell in cells],
                    "differences": differences[:DIFFERENCES_SHOWN],
                    "more": max(len(differences) - DIFFERENCES_SHOWN, 0),
                }
            )
            records.append(
                {"id": roster.id_of(other), "similarity": similarity}
                | _plain(facts, index)
                | {"differences": {each.column: [each.own, each.other] for each in differences}}
            )
        record = {"id": roster.id_of(person), **_plain(roles, 0), **_plain(figures, place)}
        record |= {"candidates": int(peers.candidates[place]), "peers": records[1:]}
        cases.append(Case(*_standing(treatment, place, write), list(columns), rows, record))
    return cases


def _standing(treatment: Treatment, place: int, write: Formatter) -> tuple[str, str]:
    peers, score = treatment.peers, treatment.outcomes.score
    own = {name: measure.values[place] for name, measure in treatment.measures.items()}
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
    if "disagreement" in own:
        differing = own["disagreement"]
        some = (
            f"{differing:.0%}" if candidates > count else f"{round(count * differing)} of {count}"
        )
        text += f"; {some} get another decision"
    if candidates > count:
        text += f"; these are means over {candidates:,} people, who tie for {count} places"
    return figure, text


def _outcomes(treatment: Treatment, rows: np.ndarray) -> dict[str, np.ndarray]:
    score, decisions = treatment.outcomes.score, treatment.outcomes.decision_names(rows)
    found = {"score": None if score is None else score[rows], "decision": decisions}
    return {name: values for name, values in found.items() if values is not None}


def _of_sides(sides: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {
        name + ending: values
        for side, ending in zip(sides, ("", "_before"), strict=False)
        for name, values in side.items()
    }


def _plain(columns: dict[str, np.ndarray], row: int) -> dict[str, Any]:
    """One row in Python's own types, with None for NaN."""
    values = {name: each[row : row + 1].tolist()[0] for name, each in columns.items()}
    return {name: value if value == value else None for name, value in values.items()}


def _outcome_columns(treatment: Treatment, shown: np.ndarray, write: Formatter) -> dict[str, Any]:
    outcomes = treatment.outcomes
    values = outcomes.values[shown]
    columns: dict[str, Any]
    if outcomes.score is not None:
        columns = {"Score": [write.score(score) for score in outcomes.score[shown]]}
    elif outcomes.kind == "probabilities":
        columns = {"Probability": [f"{highest:.1%}" for highest in values.max(axis=1)]}
    else:
        lengths = np.linalg.norm(values, axis=1)
        unit = values / np.where(lengths == 0, 1, lengths)[:, None]
        columns = {"Output similarity": ["", *(f"{s:.3f}" for s in (unit[1:] @ unit[0] + 1) / 2)]}
    if (decisions := outcomes.decision_names(shown)) is not None:
        columns["Decision"] = decisions
    return columns
