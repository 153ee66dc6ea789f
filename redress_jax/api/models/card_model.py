"""A scorecard as a stored model: it reads newcomers, scores them, certifies and gives reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.api.models import card_tables
from redress_jax.api.models.card_columns import count_rows, date_columns, read_newcomers
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.people.schema import Encoder, note_unseen
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.scores import outputs_of
from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.certificates import Certificates, CertifiedShares, certify
from redress_jax.scorecard.columns import Column, is_missing, values_of
from redress_jax.scorecard.reasons import reasons_for_decisions

SCORECARD = "scorecard"  # as `backbone` names it
ANY = "any"  # as a tolerance


@dataclass(frozen=True, eq=False)
class CardModel:
    card: Scorecard
    tolerance: np.ndarray  # [columns]
    outputs: int  # 1 for an amount, and otherwise the number of classes
    score_column: int = -1  # of two probabilities, the one that is the score
    threshold: float | None = None  # of one score, if it decides
    favourable: str | None = None  # "high" or "low", if known

    def read(self, source: Any, encoder: Encoder | None) -> np.ndarray:
        """The values [people, columns] of a table or a matrix."""
        columns = self.card.columns
        cells = read_newcomers(source, encoder, columns)
        for column in columns:
            own = cells[column.name]
            if isinstance(own, Categories):
                note_unseen(column.name, own.names, column.categories)
            missing = np.flatnonzero(is_missing(own))
            if len(missing) and not column.takes_missing:
                where = f"row {missing[0]}" if encoder is None else source.where(int(missing[0]))
                raise InputError(
                    f"Column {column.name!r} has {len(missing):,} missing value(s), first in "
                    f"{where}, and training had none. Supply them, or train with `fill`."
                )
            if len(missing):
                notices.note(
                    f"Column {column.name!r}: {len(missing):,} missing value(s) get the average "
                    "points."
                )
        return values_of(columns, cells, count_rows(source))

    def predict(self, values: np.ndarray) -> np.ndarray:
        """An amount [people, 1], or the probabilities of all classes."""
        return outputs_of(self.card.scores(values), self.outputs, self.score_column)

    @property
    def decides(self) -> bool:
        return self.threshold is not None or self.card.result is None

    def certify(self, values: np.ndarray) -> Certificates:
        thresholds = np.array([] if self.threshold is None else [self.threshold])
        return certify(self.card, values, self.tolerance, thresholds)

    def certified_beside(
        self, plain: "CardModel", values: Mapping[str, np.ndarray]
    ) -> dict[str, CertifiedShares]:
        """For each named set of people, and for none if the card makes no decision."""
        if not self.decides:
            return {}
        return {
            name: CertifiedShares(
                plain=float(plain.certify(theirs).is_certified.mean()),
                kept=float(self.certify(theirs).is_certified.mean()),
            )
            for name, theirs in values.items()
        }

    def explain(self, values: np.ndarray, encoder: Encoder | None) -> pd.DataFrame:
        """Each person's reasons, and their certificate."""
        direction = {"high": 1, "low": -1, None: 0}[self.favourable]
        reasons, needed = reasons_for_decisions(self.card, values, self.threshold, direction)
        written = np.full(needed.shape, None, object)
        for place, column in enumerate(self.card.columns):
            is_own = (reasons.columns == place) & ~np.isnan(needed)
            written[is_own] = _as_written(column, needed[is_own], encoder)
        frame = card_tables.reasons_frame(self.card.columns, reasons, written)
        certificates = self.certify(values)
        frame["score_low"] = certificates.low
        frame["score_high"] = certificates.high
        if self.decides:
            frame["certified"] = certificates.is_certified
        return frame

    @property
    def named_tolerance(self) -> dict[str, float | str]:
        """By column, as the keyword takes it."""
        pairs = zip(self.card.columns, self.tolerance.tolist(), strict=True)
        return {column.name: ANY if amount == np.inf else amount for column, amount in pairs}

    def to_frame(self, classes: Sequence[str] = ()) -> pd.DataFrame:
        return card_tables.card_frame(self.card, classes)

    def to_stored(self) -> dict[str, Any]:
        """A tree of arrays and plain values. JSON has no infinity."""
        return asdict(self) | {"tolerance": list(self.named_tolerance.values())}

    @staticmethod
    def from_stored(content: Mapping[str, Any]) -> "CardModel":
        tolerance = np.array([np.inf if each == ANY else each for each in content["tolerance"]])
        card = card_tables.card_from_stored(content["card"])
        return CardModel(**{**content, "card": card, "tolerance": tolerance})


def _as_written(column: Column, values: np.ndarray, encoder: Encoder | None) -> list[Any]:
    """Values on the scale of the knots, as a user would write them."""
    if column.categories:
        return [column.categories[int(place)] for place in values]
    if column.name in date_columns(encoder):
        return list(pd.to_datetime(values, unit="s"))
    return (values.astype(np.int64) if column.is_whole else values).tolist()
