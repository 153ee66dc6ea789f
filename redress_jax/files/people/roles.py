"""The roles that a user gives to a node table's columns, and how columns are named."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redress_jax.files.tables.table import Table

Names = str | Sequence[str] | None
"""Column names: a sequence, or one text with commas between them."""

MAX_GROUP_COLUMNS = 4  # The intersections of more would be too small to compare.


@dataclass(frozen=True)
class Columns:
    """The roles of a node table's columns. `label`, `group` and `split` may also be arrays.

    `group` may name several columns.
    """

    id: str | None = None
    label: Any = None
    group: Any = None
    split: Any = None
    unlabelled: Any = None
    drop: Names = None
    categorical: Names = None
    fill: str | None = None
    task: str | None = None
    is_continuous: bool = False  # whether that task's label is an amount, and not a class
    bands: Any = None  # as `read_bands` takes them

    def __post_init__(self) -> None:
        for role in ("id", "label", "group", "split", "drop", "categorical"):
            given = getattr(self, role)
            if type(given) is int:  # Columns without a header are named by their position.
                object.__setattr__(self, role, str(given))

    @property
    def names(self) -> list[str]:
        """The columns that are named one by one."""
        roles = (self.id, self.label, self.group, self.split, self.drop, self.categorical)
        return [name for role in roles if isinstance(role, str) for name in split_names(role)]

    def group_names(self, table: Table | None, people: int) -> list[str]:
        """The columns that `group` names; none if it holds a value for each of the `people`."""
        given = self.group
        if isinstance(given, str):
            return split_names(given, table)
        if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
            return []
        are_columns = table is not None and all(table.find(name) for name in given)
        if len(given) == people and not are_columns:
            return []
        is_few = len(given) <= 2 * MAX_GROUP_COLUMNS  # More are values, of the wrong length.
        return split_names(given, table) if is_few else []


def split_names(names: Names, table: Table | None = None) -> list[str]:
    """Split at commas, but not a name that `table` has with its comma."""
    if names is None:
        return []
    texts = [names] if isinstance(names, str) else [str(name) for name in names]
    found = []
    for text in texts:
        if table is not None and table.find(text):
            found.append(text)
        else:
            found += [part.strip() for part in text.split(",")]
    return [name for name in found if name]
