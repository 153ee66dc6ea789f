"""What the fit of a scorecard is asked for."""

from dataclasses import dataclass
from typing import Any

from redress_jax.common.checks import check_choice, check_number, check_whole
from redress_jax.errors import InputError
from redress_jax.metrics.group_gaps import MAX_WIDENING
from redress_jax.metrics.utility import UTILITIES

# On real tables a cap of 3 costs next to no fairness, and one of 2 up to a tenth of the ratio.
ODDS_RATIO = 3.0
MAX_ODDS_RATIO = 1e6  # It bounds nothing in practice, and keeps the arithmetic finite.
MAX_PEERS = 100  # as many as the search for peers lists


@dataclass(frozen=True)
class CardOptions:
    """The keywords of a layer and of a scorecard alone. None stands for a keyword's default."""

    max_utility_drop: float = 1.0  # in points
    utility: str | None = None
    k: int = 10
    max_group_widening: float | None = None  # in points
    max_odds_ratio: float | None = None
    # These name columns, so they are checked once the table has been read.
    monotone: Any = None
    tolerance: Any = None
    model_columns: Any = None

    def __post_init__(self) -> None:
        check_number("max_utility_drop", self.max_utility_drop, 100, " points")
        check_whole("k", self.k, 1, MAX_PEERS)
        check_number("max_group_widening", self.widening, 100)
        if self.utility is not None:
            object.__setattr__(self, "utility", check_choice("utility", self.utility, UTILITIES))
        if check_number("max_odds_ratio", self.odds_ratio, MAX_ODDS_RATIO) <= 1:
            raise InputError(
                f"`max_odds_ratio` must be above 1, such as 3, not {self.max_odds_ratio}."
            )

    def to_json(self) -> dict[str, Any]:
        """The settings that name no column, as plain numbers."""
        return {
            "max_utility_drop": float(self.max_utility_drop),
            "utility": self.utility,
            "k": int(self.k),
            "max_group_widening": self.max_group_widening and float(self.max_group_widening),
            "max_odds_ratio": float(self.odds_ratio),
        }

    @property
    def widening(self) -> float:
        return MAX_WIDENING if self.max_group_widening is None else self.max_group_widening

    @property
    def odds_ratio(self) -> float:
        return ODDS_RATIO if self.max_odds_ratio is None else self.max_odds_ratio
