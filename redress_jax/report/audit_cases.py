"""The worst-treated people, each beside their closest peers."""

from typing import Any

import numpy as np

from redress_jax.analysis.treatment import Treatment
from redress_jax.report.audit_summary import WORST_LISTED
from redress_jax.report.figures import Formatter
from redress_jax.report.roster import Roster

PEERS_SHOWN = 5
DIFFERENCES_SHOWN = 3


def worst_cases(treatment: Treatment, roster: Roster, write: Formatter) -> list[dict[str, Any]]:
    return [_case(treatment, roster, write, place) for place in treatment.worst(WORST_LISTED)]


def _case(treatment: Treatment, roster: Roster, write: Formatter, place: int) -> dict[str, Any]:
    peers, score = treatment.peers, treatment.outcomes.score
    person = peers.rows[place]
    count = int((peers.similarities[place] > 0).sum())
    shown = np.r_[person, peers.indices[place, : min(count, PEERS_SHOWN)]]
    columns = _outcome_columns(treatment, shown, write)
    columns |= {role.title(): names for role, names in roster.categories_of(shown).items()}
    rows = []
    for index, other in enumerate(shown):
        differences = roster.differences(person, other)
        rows.append(
            {
                "id": roster.id_of(other),
                "similarity": f"{peers.similarities[place, index - 1]:.3f}" if index else "",
                "cells": [
                    "" if cells[index] is None else cells[index] for cells in columns.values()
                ],
                "differences": differences[:DIFFERENCES_SHOWN],
                "more": max(len(differences) - DIFFERENCES_SHOWN, 0),
            }
        )
    if score is None:
        found = np.isin(peers.indices[place, :count], treatment.nearest[place]).sum()
        figure = f"NDCG {treatment.measures['ndcg'][place]:.1%}"
        text = f"has {found} of {count} peers among the {peers.k} nearest outputs"
    else:
        gap = treatment.measures["signed_gap"][place]
        figure = write.score(gap, "+")
        text = f"scores {write.score(score[person])}; peers {write.score(score[person] - gap)}"
    if "disagreement" in treatment.measures:
        differing = round(count * treatment.measures["disagreement"][place])
        text += f"; {differing} of {count} get another decision"
    return {"figure": figure, "text": text, "headings": list(columns), "rows": rows}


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
