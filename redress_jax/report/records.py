"""The audited people by name: nodes.csv, cases.csv, and what people.html needs of them.

Everything here is personal data, and none of it reaches report.html or summary.json.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.auditing.cases import Cases, ColumnComparer, find_cases
from redress_jax.auditing.consistency import Consistency
from redress_jax.auditing.findings import Findings
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import Predictions

# A case has a row for each of so many peers, which lists so many columns.
PEERS_LISTED = 3
DIFFERENCES_LISTED = 10
SHOWN_DECIMALS = 6  # A number with more is a float's long tail, and not what the user typed.


class Difference(NamedTuple):
    column: str
    own: str
    other: str
    favours: int  # 1 for the other person, -1 for the first, and 0 if the column has no trend


@dataclass(frozen=True, eq=False)
class Records:
    """The findings beside the people whom they are about."""

    findings: Findings
    people: Dataset

    @cached_property
    def cases(self) -> Cases:
        return find_cases(self.findings.after.consistency, self.comparer)

    @cached_property
    def comparer(self) -> ColumnComparer | None:
        features = self.people.features
        after = self.findings.after.consistency
        if features is None:
            return None
        widths = np.ones(features.shape[1], int)
        if self.people.encoder is not None:
            widths = np.array([column.width for column in self.people.encoder.columns])
        starts = np.cumsum(widths) - widths
        return ColumnComparer(features, starts, after.predictions, after.peers.order)

    def id_of(self, person: int) -> str:
        return self.people.ids.texts[int(person)].as_py()

    def roles_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The group and the label of each of `rows`, if given; None where one is missing."""
        return {role: names[rows] for role, names in self._roles.items()}

    def differences(self, first: np.ndarray, second: np.ndarray) -> list[list[Difference]]:
        """For each pair, the columns in which the two differ, the largest difference first."""
        if self.comparer is None:
            return [[] for _ in first]
        found = []
        for block in self.comparer.blocks(len(first)):
            found += self._differences(self.comparer, first[block], second[block])
        return found

    def nodes_frame(self) -> pd.DataFrame:
        """One row per audited person, in the node table's order."""
        peers = self.findings.peers
        ids = self.people.ids.values
        closest_similarity = np.float32(peers.similarities[:, 0])
        columns = {
            **self.roles_of(peers.rows),
            **personal_figures(self.findings.after.consistency),
            "peers": peers.counts,
            "closest_peer": np.where(peers.has_peer, ids[peers.drawn.people[:, 0]], None),
            "closest_similarity": np.where(peers.has_peer, closest_similarity, np.nan),
        }
        if self.findings.before is not None:
            earlier = personal_figures(self.findings.before.consistency)
            columns |= {f"{name}_before": values for name, values in earlier.items()}
        return self._frame(ids[peers.rows], columns)

    def cases_frame(self) -> pd.DataFrame:
        """A row for each case and each of their first peers with the other decision."""
        after = self.findings.after.consistency
        ids = self.people.ids.values
        peers = after.peers
        predictions = after.predictions
        case, position = np.nonzero(self.cases.slots[:, :PEERS_LISTED] >= 0)
        place = self.cases.places[case]
        slot = self.cases.slots[case, position]
        person = peers.rows[place]
        peer = peers.drawn.people[place, slot]
        score = predictions.values[:, 0] if predictions.score is None else predictions.score
        shares = after.by_person.get("disagreement")
        own = self.roles_of(person)
        theirs = self.roles_of(peer)
        differences = self.differences(person, peer)
        better_in = [_favouring(each, 1) for each in differences]
        can_judge = self.cases.unexplained is not None
        columns = {
            "rank": case + 1,
            **own,
            "score": score[person],
            "decision": predictions.decision_names(person),
            "disagreement": shares.values[place].round(9) if shares else [],
            "peer": ids[peer],
            "similarity": np.float32(peers.similarities[place, slot]),
            "peer_score": score[peer],
            **{f"peer_{role}": values for role, values in theirs.items()},
            **({"other_group": own["group"] != theirs["group"]} if "group" in own else {}),
            "differences": [_listed(each) for each in differences],
            "peer_is_better": [bool(each) if can_judge else None for each in better_in],
            "peer_better_in": better_in,
            "person_better_in": [_favouring(each, -1) for each in differences],
        }
        return self._frame(ids[person], columns)

    def _frame(self, ids: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
        heading = self.people.ids.heading
        return pd.DataFrame({"id" if heading in columns else heading: ids, **columns})

    @cached_property
    def _roles(self) -> dict[str, np.ndarray]:
        given = {"group": self.people.groups, "label": self.people.labels}
        return {
            role: np.array([*found.names, None], dtype=object)[found.codes]
            for role, found in given.items()
            if found is not None
        }

    def _differences(
        self, comparer: ColumnComparer, first: np.ndarray, second: np.ndarray
    ) -> list[list[Difference]]:
        contrasts = comparer.between(first, second)
        names = self.people.feature_names
        sized: list[list[tuple[float, Difference]]] = [[] for _ in first]
        for column in np.flatnonzero(contrasts.sizes.any(axis=0)).tolist():
            pairs = np.flatnonzero(contrasts.sizes[:, column])
            own = self._cells(column, first[pairs])
            others = self._cells(column, second[pairs])
            sizes = contrasts.sizes[pairs, column].tolist()
            favours = contrasts.favours[pairs, column].tolist()
            for place, pair in enumerate(pairs.tolist()):
                difference = Difference(names[column], own[place], others[place], favours[place])
                sized[pair].append((sizes[place], difference))
        ordered = (sorted(each, key=lambda item: -item[0]) for each in sized)
        return [[difference for _, difference in each] for each in ordered]

    def _cells(self, column: int, people: np.ndarray) -> list[str]:
        """Some people's values in one feature column, as text."""
        table = self.people.table
        encoder = self.people.encoder
        if table is None or encoder is None:
            values = self.people.features[people[:, None], [column]]
            values = np.ravel(values.toarray() if hasattr(values, "toarray") else values)
            return ["empty" if np.isnan(value) else f"{value:.4g}" for value in values]
        cells = table.cells[table.column(encoder.columns[column].name)].take(people).to_pylist()
        texts = {cell: _as_typed(cell) for cell in set(cells)}
        return [texts[cell] for cell in cells]


def personal_figures(consistency: Consistency) -> dict[str, np.ndarray]:
    """The score, the decision and the figures of each audited person."""
    figures = {name: each.values for name, each in consistency.by_person.items()}
    for name in ("ndcg", "err"):  # Similarities are float32, so further digits are noise.
        figures[name] = figures[name].astype(np.float32)
    return outcomes(consistency.predictions, consistency.peers.rows) | figures


def outcomes(predictions: Predictions, rows: np.ndarray) -> dict[str, np.ndarray]:
    score = predictions.score
    decisions = predictions.decision_names(rows)
    found = {"score": None if score is None else score[rows], "decision": decisions}
    return {name: values for name, values in found.items() if values is not None}


def _as_typed(cell: Any) -> str:
    text = "" if cell is None else str(cell)
    whole, _, decimals = text.lstrip("-").partition(".")
    if whole.isdecimal() and decimals.isdecimal() and len(decimals) > SHOWN_DECIMALS:
        return f"{float(text):.{len(whole) + 3}g}"
    return text or "empty"


def _listed(differences: list[Difference]) -> str:
    texts = [f"{one.column}: {one.own} -> {one.other}" for one in differences[:DIFFERENCES_LISTED]]
    more = len(differences) - len(texts)
    return "; ".join([*texts, f"{more:,} more"] if more else texts)


def _favouring(differences: list[Difference], side: int) -> str:
    return "; ".join(one.column for one in differences if one.favours == side)
