"""What a model's outputs mean for people: their scores, their decisions, and which is good news."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from redress_jax.analysis import intervals
from redress_jax.analysis.intervals import Estimate
from redress_jax.errors import InputError

Kind = Literal["score", "probabilities", "embedding"]
LARGEST_OUTPUT = 1e150  # Beyond it, a variance overflows.
_RANGES = {"log_loss": (0, np.inf), "rank_correlation": (-1, 1), "r2": (-np.inf, 1)}


@dataclass(frozen=True)
class UtilityFigures:
    """Figures, the main one first, beside those of a model that knows nothing about anybody."""

    note: str  # how the figures were found, or why there are none
    figures: dict[str, float] = field(default_factory=dict)
    baseline: dict[str, float] = field(default_factory=dict)
    # For intervals: a term per person, whose mean is the figure and whose spread is the figure's.
    terms: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @property
    def estimates(self) -> dict[str, Estimate]:
        return {
            name: intervals.mean(self.terms[name]).within(*_RANGES.get(name, (0, 1)))
            if name in self.terms
            else Estimate(value)
            for name, value in self.figures.items()
        }


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Finite float64 `values` [people, columns], and how to read them.

    With two classes the score is the probability of `positive`, or else of the second. `classes`
    names the columns' classes, where they are known.
    """

    values: np.ndarray
    kind: Kind
    classes: tuple[str, ...] | None = None
    threshold: float | None = None
    favourable: str | None = None
    utility: UtilityFigures | None = None  # from a caller with its own measure, such as link AUC
    top_share: float | None = None
    positive: str | None = None
    is_amount: bool = False  # whether the score predicts the label, in the label's unit

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", np.asarray(self.values, np.float64))
        if not max(self.values.max(), -self.values.min()) <= LARGEST_OUTPUT:
            raise InputError(f"Outputs must be numbers within ±{LARGEST_OUTPUT:g}. Rescale them.")
        if self.score is None and (self.threshold is not None or self.top_share or self.favourable):
            raise InputError(
                "`threshold`, `top_share` and `favourable` need one score or two probabilities "
                f"that sum to 1, but the outputs have {self.values.shape[1]} columns. Choose the "
                "score with `output_columns`, or a class with `positive`."
            )

    @property
    def score(self) -> np.ndarray | None:
        is_binary = self.kind == "probabilities" and self.values.shape[1] == 2
        return self.values[:, self.score_column] if is_binary or self.kind == "score" else None

    @property
    def score_column(self) -> int:
        is_named = self.classes is not None and self.positive in self.classes
        return self.classes.index(self.positive) if self.classes and is_named else -1

    @property
    def score_class(self) -> str | None:
        """The class that a high score stands for, if known."""
        return self.classes[self.score_column] if self.classes and self.score is not None else None

    @cached_property
    def is_probability(self) -> bool:
        """Not so for one column that shares out a total of 1 among many, as PageRank does."""
        values = self.values
        is_shares = self.kind == "score" and len(values) > 10 and abs(values.sum() - 1) < 1e-3
        is_in_range = values.min() >= 0 and values.max() <= 1
        return bool(self.kind != "embedding" and is_in_range and not (is_shares or self.is_amount))

    @cached_property
    def cut(self) -> float | None:
        """The threshold in force. Only a probability has a natural one."""
        if self.threshold is not None:
            return float(self.threshold)
        if self.top_share is not None and self.score is not None:
            # Whoever ties with the last person in the top share is in it too.
            count = max(round(self.top_share * len(self.score)), 1)
            return float(np.partition(self.score, -count)[-count])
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
