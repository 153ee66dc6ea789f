"""Who the audited people are, as far as a report needs to show it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.keywords import spell
from redress_jax.tables.labels import Categories
from redress_jax.tables.table import Table


class Difference(NamedTuple):
    column: str
    own: str
    other: str


@dataclass(frozen=True, eq=False)
class Roster:
    people: People
    similarity: Similarity

    @property
    def notices(self) -> list[str]:
        return [spell(notice) for notice in self.people.notices]

    def id_of(self, person: int) -> str:
        return self.people.ids.texts[int(person)].as_py()

    def categories_of(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The group and the label of each of `rows`, if given; None where one is missing."""
        return {
            role: np.array([*found.names, None], dtype=object)[found.codes[rows]]
            for role, found in self._roles.items()
        }

    @cached_property
    def _roles(self) -> dict[str, Categories]:
        roles = {"group": self.people.groups, "label": self.people.labels}
        return {role: found for role, found in roles.items() if found is not None}

    def differences(self, person: int, other: int) -> list[Difference]:
        """The feature columns in which two people differ, largest difference first."""
        if self.people.features is None:
            return []
        pair = self.people.features[[person, other]]
        own, theirs = (pair.toarray() if sp.issparse(pair) else pair).astype(float)
        if self.people.encoder is None or self.people.table is None:
            gaps = np.where(
                np.isnan(own) != np.isnan(theirs), 1, np.nan_to_num(np.abs(own - theirs))
            )
            order = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
            return [Difference(f"feature {i}", _number(own[i]), _number(theirs[i])) for i in order]
        return [
            Difference(name, *(_cell(self.people.table, name, row) for row in (person, other)))
            for name in self.people.encoder.differences(own, theirs)
        ]


def _number(value: float) -> str:
    return "empty" if np.isnan(value) else f"{value:.4g}"


def _cell(table: Table, column: str, row: int) -> str:
    """A cell as the user typed it, but without a float's long tail."""
    value = table.cells[table.column(column)][int(row)].as_py()
    text = "" if value is None else str(value)
    whole, _, decimals = text.lstrip("-").partition(".")
    if whole.isdecimal() and decimals.isdecimal() and len(decimals) > 6:
        return f"{float(text):.{len(whole) + 3}g}"
    return text or "empty"
