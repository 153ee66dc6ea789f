"""What a model's outputs mean for people: their scores, their decisions, and which is good news."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from redress_jax.errors import InputError

Kind = Literal["score", "probabilities", "embedding"]
LARGEST_OUTPUT = 1e150  # Beyond it, a variance overflows.


@dataclass(frozen=True)
class UtilityFigures:
    """Figures, the main one first, beside those of a model that knows nothing about anybody."""

    note: str  # how the figures were found, or why there are none
    figures: dict[str, float] = field(default_factory=dict)
    baseline: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Finite float64 `values` [people, columns], and how to read them.

    With two classes the score is the second one's probability. `classes` names the columns'
    classes, where they are known.
    """

    values: np.ndarray
    kind: Kind
    classes: tuple[str, ...] | None = None
    threshold: float | None = None
    favourable: str | None = None
    utility: UtilityFigures | None = (
        None  # from a caller that has its own measure, such as link AUC
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))
        if not max(self.values.max(), -self.values.min()) <= LARGEST_OUTPUT:
            raise InputError(f"Outputs must be numbers within ±{LARGEST_OUTPUT:g}. Rescale them.")
        if self.favourable not in (None, "high", "low"):
            raise InputError(f"`favourable` is 'high' or 'low', not {self.favourable!r}.")
        if self.threshold is not None and not np.isfinite(self.threshold):
            raise InputError(f"`threshold` must be a finite number, not {self.threshold}.")
        if self.score is None and (self.threshold is not None or self.favourable):
            raise InputError(
                "`threshold` and `favourable` need one score or two probabilities that sum to 1, "
                f"but the outputs have {self.values.shape[1]} columns. Choose the score with "
                "`output_columns`."
            )

    @property
    def score(self) -> np.ndarray | None:
        is_binary = self.kind == "probabilities" and self.values.shape[1] == 2
        return self.values[:, -1] if is_binary or self.kind == "score" else None

    @cached_property
    def is_probability(self) -> bool:
        """Not so for one column that shares out a total of 1 among many, as PageRank does."""
        values = self.values
        is_shares = self.kind == "score" and len(values) > 10 and abs(values.sum() - 1) < 1e-3
        is_in_range = values.min() >= 0 and values.max() <= 1
        return bool(self.kind != "embedding" and is_in_range and not is_shares)

    @property
    def cut(self) -> float | None:
        """The threshold in force. Only a probability has a natural one."""
        if self.threshold is not None:
            return float(self.threshold)
        return 0.5 if self.score is not None and self.is_probability else None

    @property
    def direction(self) -> int:
        """1 if a higher score is better for a person, and -1 if a lower one is."""
        return -1 if self.favourable == "low" else 1

    @cached_property
    def decisions(self) -> np.ndarray | None:
        """1 at or above the threshold and 0 below it, or else the likeliest class's column."""
        if self.score is not None:
            return None if self.cut is None else (self.score >= self.cut).astype(np.intp)
        return self.values.argmax(axis=1) if self.kind == "probabilities" else None

    @cached_property
    def is_favoured(self) -> np.ndarray | None:
        if self.score is None or self.decisions is None:
            return None
        return self.decisions == (self.direction > 0)

    def decision_names(self, rows: np.ndarray) -> np.ndarray | None:
        if self.is_favoured is not None:
            return np.where(self.is_favoured[rows], "favourable", "unfavourable")
        if self.decisions is None:
            return None
        names = self.classes or [f"column {index + 1}" for index in range(self.values.shape[1])]
        return np.array(names, dtype=object)[self.decisions[rows]]
