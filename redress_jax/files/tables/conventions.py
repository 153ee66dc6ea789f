"""Which of two conventions a column is written in: a decimal mark, or an order of dates.

A text such as 1,234 or 01/02/2024 fits both, with different results. The column's other cells or
the user must then settle it, or it is refused.
"""

from dataclasses import dataclass

import numpy as np

from redress_jax.files.tables.table import Table


@dataclass(frozen=True, eq=False)
class Question:
    """How to read one column. Its masks are over the column's distinct texts."""

    table: Table
    column: str
    rows: np.ndarray  # each row's place among the distinct texts
    fits: dict[str, np.ndarray]  # for each of the two conventions, the texts that it can read
    keyword: str  # with which the user names the convention
    doubt: str  # what is open about a text; it continues "The value ..."

    def by_vote(self, given: str | None) -> str | None:
        """Cells that fit only one convention vote, if they may. Otherwise it is the `given` one."""
        first, second = self.fits.values()
        fits_only_one = first != second
        votes = {name: (fit & fits_only_one)[self.rows].sum() for name, fit in self.fits.items()}
        if self.table.conventions != "inferred" or not any(votes.values()):
            return given
        return max(votes, key=lambda name: votes[name])

    def refuse_open(self, is_open: np.ndarray) -> None:
        flags = " or ".join(f"`{self.keyword}={name!r}`" for name in self.fits)
        self.table.refuse(self.column, is_open[self.rows], f"{self.doubt} Pass {flags}.")

    def readings(self, convention: str | None, is_open: np.ndarray) -> dict[str, np.ndarray]:
        """The texts to read in each convention. Those that are `is_open` need one to be settled."""
        if convention is None:
            self.refuse_open(is_open)
            return self.fits
        if self.table.conventions == "inferred":
            return {convention: self.fits[convention]}
        (other,) = set(self.fits) - {convention}
        is_other = self.fits[other] & ~self.fits[convention]
        if self.table.conventions == "stored" or is_open.any():
            problem = (
                f"does not fit `{self.keyword}={convention!r}`, by which the model reads this "
                f"column. Correct it, or pass `{self.keyword}={other!r}` if all rows are "
                "written so."
            )
            self.table.refuse(self.column, is_other[self.rows], problem)
        return {convention: self.fits[convention], other: is_other}
