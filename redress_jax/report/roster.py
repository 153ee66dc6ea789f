"""Who the audited people are, as far as a report needs to show it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.data.features import Encoder
from redress_jax.data.ids import Ids
from redress_jax.data.labels import Categories
from redress_jax.data.table import Table


class Difference(NamedTuple):
    column: str
    own: str
    other: str


@dataclass(frozen=True, eq=False)
class Roster:
    ids: Ids
    oracle_kind: str
    oracle_description: str
    oracle_weights: dict[str, float] = field(default_factory=dict)
    labels: Categories | None = None
    groups: Categories | None = None
    table: Table | None = None
    encoder: Encoder | None = None
    features: Any = None
    notices: tuple[str, ...] = ()
    column_notes: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def id_of(self, person: int) -> str:
        return self.ids.texts[int(person)].as_py()

    def categories_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The group and the label of each of `rows`, if given; None where one is missing."""
        return {
            role: np.array([*found.names, None], dtype=object)[found.codes[rows]]
            for role, found in (("group", self.groups), ("label", self.labels))
            if found is not None
        }

    def differences(self, person: int, other: int) -> list[Difference]:
        """The feature columns in which two people differ, largest difference first."""
        if self.features is None:
            return []
        pair = self.features[[person, other]]
        own, theirs = (pair.toarray() if sp.issparse(pair) else pair).astype(float)
        if self.encoder is None or self.table is None:
            gaps = np.abs(own - theirs)
            order = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
            return [Difference(f"feature {i}", f"{own[i]:.4g}", f"{theirs[i]:.4g}") for i in order]
        return [
            Difference(name, *(_cell(self.table, name, row) for row in (person, other)))
            for name in self.encoder.differences(own, theirs)
        ]


def _cell(table: Table, column: str, row: int) -> str:
    """A cell as the user typed it, but without a float's long tail."""
    value = table.cells[table.column(column)][int(row)].as_py()
    text = "" if value is None else str(value)
    whole, _, decimals = text.lstrip("-").partition(".")
    if whole.isdecimal() and decimals.isdecimal() and len(decimals) > 6:
        return f"{float(text):.{len(whole) + 3}g}"
    return text or "empty"
