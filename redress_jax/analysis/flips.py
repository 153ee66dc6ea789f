"""Whose decision differs between two sets of outputs, in which direction and in which group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from redress_jax.analysis.outcomes import Outcomes
from redress_jax.tables.labels import Categories


@dataclass(frozen=True, eq=False)
class Flips:
    before: np.ndarray  # the name of each person's decision
    after: np.ndarray
    has_direction: bool  # whether those names are "favourable" and "unfavourable"
    groups: dict[tuple[str, str], "Flips"] = field(default_factory=dict)  # by column and name

    @property
    def people(self) -> int:
        return len(self.before)

    @cached_property
    def moves(self) -> list[tuple[tuple[str, str], int]]:
        """How many people went from each decision to each other, the commonest first."""
        differs = self.before != self.after
        pairs = zip(self.before[differs].tolist(), self.after[differs].tolist(), strict=True)
        return sorted(Counter(pairs).items(), key=lambda move: (-move[1], move[0]))

    @property
    def changed(self) -> int:
        return sum(count for _, count in self.moves)

    def to(self, decision: str) -> int:
        return sum(count for (_, new), count in self.moves if new == decision)

    def by(self, columns: Sequence[Categories], people: np.ndarray) -> "Flips":
        """The same, with `groups`. `people` are those whom the flips are about."""
        members = {
            (column.column, name): np.flatnonzero(column.codes[people] == code)
            for column in columns
            for code, name in enumerate(column.names)
        }
        groups = {
            name: Flips(self.before[rows], self.after[rows], self.has_direction)
            for name, rows in members.items()
            if len(rows)
        }
        return replace(self, groups=groups)


def count_flips(before: Outcomes, after: Outcomes, rows: np.ndarray) -> Flips | None:
    """The flips among the people `rows`; None unless both sides have decisions of one kind."""
    old, new = before.decision_names(rows), after.decision_names(rows)
    if old is None or new is None:
        return None
    has_direction = after.is_favoured is not None
    if not has_direction and (before.classes is None) != (after.classes is None):
        return None
    return Flips(old, new, has_direction)
