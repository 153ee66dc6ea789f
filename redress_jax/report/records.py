"""The audited people by name: nodes.csv, cases.csv, and what people.html needs of them.

Everything here is personal data, and none of it reaches report.html or summary.json.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from redress_jax.auditing.cases import Cases, ColumnComparer, find_cases
from redress_jax.auditing.consistency import Consistency
from redress_jax.auditing.findings import Findings
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.predictions import Predictions

PEERS_LISTED = 3  # A case has a row for each of so many peers,
DIFFERENCES_LISTED = 10  # and each row lists so many of the columns that differ.
SHOWN_DECIMALS = 6  # A number with more is a float's long tail, and not what the user typed.


class Difference(NamedTuple):
    """Two people's values in one column, as text."""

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
        """What compares two people column by column; None without features."""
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
        """The id of the person in this row."""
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
        closest_peer = ids[peers.drawn.people[:, 0]]
        closest_similarity = np.float32(peers.similarities[:, 0])
        columns = {
            **self.roles_of(peers.rows),
            **personal_figures(self.findings.after.consistency),
            "peers": peers.counts,
            "closest_peer": np.where(peers.has_peer, closest_peer, None),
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
        disagreement = after.by_person.get("disagreement")
        own_roles = self.roles_of(person)
        peer_roles = self.roles_of(peer)

        columns = {
            "rank": case + 1,
            **own_roles,
            "score": score[person],
            "decision": predictions.decision_names(person),
            "disagreement": disagreement.values[place].round(9) if disagreement else [],
            "peer": ids[peer],
            "similarity": np.float32(peers.similarities[place, slot]),
            "peer_score": score[peer],
        }
        for role, names in peer_roles.items():
            columns[f"peer_{role}"] = names
        if "group" in own_roles:
            columns["other_group"] = own_roles["group"] != peer_roles["group"]
        columns |= self._difference_columns(person, peer)
        return self._frame(ids[person], columns)

    def _difference_columns(self, person: np.ndarray, peer: np.ndarray) -> dict[str, Any]:
        """The columns of cases.csv that say how each pair differs, and whom that favours."""
        by_pair = self.differences(person, peer)
        peer_better_in = [_columns_favouring(differences, 1) for differences in by_pair]
        person_better_in = [_columns_favouring(differences, -1) for differences in by_pair]
        can_judge = self.cases.unexplained is not None
        return {
            "differences": [_listed(differences) for differences in by_pair],
            "peer_is_better": [bool(names) if can_judge else None for names in peer_better_in],
            "peer_better_in": peer_better_in,
            "person_better_in": person_better_in,
        }

    def _frame(self, ids: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
        """The ids go first, under their own heading unless another column has it."""
        heading = self.people.ids.heading
        if heading in columns:
            heading = "id"
        return pd.DataFrame({heading: ids, **columns})

    @cached_property
    def _roles(self) -> dict[str, np.ndarray]:
        given = {"group": self.people.groups, "label": self.people.labels}
        roles = {}
        for role, categories in given.items():
            if categories is not None:
                names = np.array([*categories.names, None], dtype=object)  # The code -1 gives None.
                roles[role] = names[categories.codes]
        return roles

    def _differences(
        self, comparer: ColumnComparer, first: np.ndarray, second: np.ndarray
    ) -> list[list[Difference]]:
        contrasts = comparer.between(first, second)
        names = self.people.feature_names
        # The cells are read a column at a time, and collected for each pair by the column's place.
        by_pair: list[dict[int, Difference]] = [{} for _ in first]
        for column in np.flatnonzero(contrasts.sizes.any(axis=0)).tolist():
            pairs = np.flatnonzero(contrasts.sizes[:, column])
            own = self._cells(column, first[pairs])
            others = self._cells(column, second[pairs])
            favours = contrasts.favours[pairs, column].tolist()
            for place, pair in enumerate(pairs.tolist()):
                difference = Difference(names[column], own[place], others[place], favours[place])
                by_pair[pair][column] = difference

        found = []
        for by_column, sizes in zip(by_pair, contrasts.sizes, strict=True):
            largest_first = sorted(by_column, key=lambda column: -sizes[column])
            found.append([by_column[column] for column in largest_first])
        return found

    def _cells(self, column: int, people: np.ndarray) -> list[str]:
        """Some people's values in one feature column, as text."""
        table = self.people.table
        encoder = self.people.encoder
        if table is None or encoder is None:
            values = self.people.features[people[:, None], [column]]
            if sp.issparse(values):
                values = values.toarray()
            return ["empty" if np.isnan(value) else f"{value:.4g}" for value in np.ravel(values)]
        heading = table.column(encoder.columns[column].name)
        cells = table.cells[heading].take(people).to_pylist()
        texts = {cell: _as_typed(cell) for cell in set(cells)}
        return [texts[cell] for cell in cells]


def personal_figures(consistency: Consistency) -> dict[str, np.ndarray]:
    """The score, the decision and the figures of each audited person."""
    figures = {name: each.values for name, each in consistency.by_person.items()}
    for name in ("ndcg", "err"):  # Similarities are float32, so further digits are noise.
        figures[name] = figures[name].astype(np.float32)
    return outcomes(consistency.predictions, consistency.peers.rows) | figures


def outcomes(predictions: Predictions, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The "score" and the "decision" of `rows`, as far as the outputs have them."""
    found = {}
    if predictions.score is not None:
        found["score"] = predictions.score[rows]
    decisions = predictions.decision_names(rows)
    if decisions is not None:
        found["decision"] = decisions
    return found


def _as_typed(cell: Any) -> str:
    """A cell as the user wrote it, unless it is a number with a long tail of decimals."""
    text = "" if cell is None else str(cell)
    whole, _, decimals = text.lstrip("-").partition(".")
    is_number = whole.isdecimal() and decimals.isdecimal()
    if is_number and len(decimals) > SHOWN_DECIMALS:
        digits = len(whole) + 3
        return f"{float(text):.{digits}g}"
    return text or "empty"


def _listed(differences: list[Difference]) -> str:
    texts = [f"{one.column}: {one.own} -> {one.other}" for one in differences[:DIFFERENCES_LISTED]]
    left_out = len(differences) - len(texts)
    if left_out:
        texts.append(f"{left_out:,} more")
    return "; ".join(texts)


def _columns_favouring(differences: list[Difference], side: int) -> str:
    return "; ".join(one.column for one in differences if one.favours == side)
