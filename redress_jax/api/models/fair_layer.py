"""The fair layer of a stored model: it reads newcomers, checks their batch, moves and explains."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.api.models import card_tables
from redress_jax.api.models.card_columns import count_rows, read_newcomers
from redress_jax.common import notices
from redress_jax.errors import InputError
from redress_jax.files.people.schema import Encoder, note_unseen
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.scores import outputs_of, scores_of
from redress_jax.scorecard.cap import Cap
from redress_jax.scorecard.columns import Cells, Column, is_missing, unprovided, values_of
from redress_jax.scorecard.drift import Drift, ScoreProfile
from redress_jax.scorecard.layer import Layer, Usual
from redress_jax.scorecard.reasons import no_reasons, reasons_for_moves

KEEPS_SCORE = "Those people keep the model's score."
EXPLAINS_THE_MOVE = (
    "These reasons explain the layer's move. They do not explain the model's score, so they are "
    "not the reasons for a refusal."
)


class Rows(NamedTuple):
    """Some people's columns, as a layer reads them. Both are [people, columns]."""

    values: np.ndarray
    is_unprovided: np.ndarray

    @property
    def is_kept(self) -> np.ndarray:
        return np.any(self.is_unprovided, axis=1)


@dataclass(frozen=True, eq=False)
class FairLayer:
    """Its methods take a model's outputs: a score, or the probabilities of all classes."""

    layer: Layer
    score_column: int = -1  # of two probabilities, the one that is the score

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.layer.card.columns

    def read(self, source: Any, encoder: Encoder | None) -> Rows:
        """From a table or a matrix."""
        columns = self.columns
        cells = read_newcomers(source, encoder, columns)
        size = count_rows(source)
        # A layer of format 3 has no cap, and gives the average points to any value without a row.
        has_cap = self.layer.cap is not None
        is_unprovided = unprovided(columns, cells, size) & has_cap
        for place, column in enumerate(columns):
            _note_unusual_cells(column, cells[column.name], is_unprovided[:, place])
        return Rows(values_of(columns, cells, size), is_unprovided)

    def apply(self, outputs: np.ndarray, rows: Rows) -> np.ndarray:
        """The outputs after the layer. Each row stands alone."""
        given = scores_of(outputs, self.score_column)
        results = self.layer.results(given, self.layer.totals(given, rows.values), rows.is_kept)
        return outputs_of(results, outputs.shape[1], self.score_column)

    def check(self, outputs: np.ndarray, rows: Rows) -> None:
        """Refuse outputs that cannot be those of the model behind this layer, and note doubts."""
        # Whoever keeps the model's score can come to no harm, and has no expected one.
        is_moved = ~rows.is_kept
        if not is_moved.any():
            return
        given = scores_of(outputs[is_moved], self.score_column)
        drift, shares = self.layer.examine(given, rows.values[is_moved])
        assert self.layer.usual is not None
        _check_drift(drift, self.layer.usual.profile, given)
        if shares:
            raise InputError(
                f"The model gives a decision to {shares.model:.0%} of these people, and the layer "
                f"would give it to {shares.layer:.0%}. In fitting they agreed, so the model has "
                "changed: fit the layer again. If these people were picked by their scores, pass "
                "them together with the others."
            )

    def explain(self, outputs: np.ndarray, rows: Rows) -> pd.DataFrame:
        """Each person's main reasons, whose points and `points_other` sum to their move."""
        columns = self.columns
        given = scores_of(outputs, self.score_column)
        reasons, moves = reasons_for_moves(self.layer, given, rows.values, rows.is_kept)
        frame = card_tables.reasons_frame(columns, reasons)
        frame["points_other"] = moves - reasons.points.sum(axis=1)
        if self.layer.cap is not None:
            names = np.array([column.name for column in columns], object)
            first = names[rows.is_unprovided.argmax(axis=1)]
            frame["kept_because_of"] = pd.Series(np.where(rows.is_kept, first, None), dtype=object)
        return frame

    def to_frame(self, classes: Sequence[str] = ()) -> pd.DataFrame:
        return card_tables.card_frame(self.layer.card, classes, self.layer)

    def to_stored(self) -> dict[str, Any]:
        """A tree of arrays and plain values."""
        return asdict(self.layer) | {"score_column": self.score_column}

    @staticmethod
    def from_stored(content: Mapping[str, Any]) -> "FairLayer":
        stored = content["usual"]
        profile = {name: np.array(part) for name, part in stored["profile"].items()}
        usual = Usual(
            profile=ScoreProfile(**profile),
            expected=tuple(np.array(table) for table in stored["expected"]),
            trends=np.array(stored["trends"]),
            thresholds=np.array(stored["thresholds"]),
            shares=np.array(stored["shares"]),
        )
        layer = Layer(
            card_tables.card_from_stored(content["card"]),
            card_tables.curve_from_stored(content["score"]),
            content["cap"] and Cap(**content["cap"]),
            usual,
        )
        return FairLayer(layer, content["score_column"])


def _note_unusual_cells(column: Column, cells: Cells, is_unprovided: np.ndarray) -> None:
    if isinstance(cells, Categories):
        note_unseen(column.name, cells.names, column.categories)
    averaged = np.count_nonzero(is_missing(cells) & ~is_unprovided)
    if averaged:
        notices.note(
            f"Column {column.name!r}: {averaged:,} missing value(s) get the average points."
        )
    kept = np.count_nonzero(is_unprovided)
    if kept:
        notices.note(
            f"Column {column.name!r}: {kept:,} value(s) are missing or unknown, which the "
            f"layer was not fitted for. {KEEPS_SCORE}"
        )


def explanation(layer: Any, outputs: np.ndarray, rows: Any) -> pd.DataFrame:
    """Of a layer of any format. The reasons are empty where there is none."""
    if layer is not None:
        return layer.explain(outputs, rows)
    return card_tables.reasons_frame((), no_reasons(len(outputs))).assign(points_other=0.0)


def _check_drift(drift: Drift, profile: ScoreProfile, given: np.ndarray) -> None:
    """A grave case is refused, and a mild one is noted."""
    known = f"from about {profile.quantiles.min():.4g} to {profile.quantiles.max():.4g}"
    if drift.is_off_scale:
        raise InputError(
            f"The outputs run from {given.min():.4g} to {given.max():.4g}, but those that the "
            f"layer was fitted on ran {known}. Pass the same model's, on the same scale."
        )
    if drift.is_reversed or drift.is_foreign:
        how = "fall where they used to rise" if drift.is_reversed else "do not follow the columns"
        raise InputError(
            f"The outputs cannot be from the model that the layer was fitted on: they {how}. "
            "They may be upside down, on another scale, or matched with the wrong people."
        )
    if drift.far:
        notices.note(
            f"Warning: {drift.far:,} output(s) lie far outside those that the layer was fitted on, "
            f"which ran {known}."
        )
    if drift.has_drifted:
        notices.note(
            "Warning: these outputs have drifted from those that the layer was fitted on, so "
            "thresholds may not keep their share of people. If the model or the people have "
            "changed, fit the layer again."
        )
