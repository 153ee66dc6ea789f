"""The scorecard: the fair layer as it is stored and applied, with NumPy alone.

A person's total is the points of their given score plus the points of each column. A rising curve
turns the total into the new score, so that the new scores are distributed as the given ones were.
With more than two classes there is a total for each, and their softmax gives the probabilities.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.files.people.schema import Encoder, unseen_notices, warn_if_far
from redress_jax.metrics.categories import Categories
from redress_jax.scorecard.columns import Column, read_cells
from redress_jax.scorecard.drift import ScoreProfile

REASONS = 4  # as many as a notice of adverse action usually gives
MIN_PROBABILITY = 1e-4  # Trees give exact zeros, whose logarithm would outweigh every column.
UNBOUNDED = 1e300  # Spreadsheets and databases have no infinity in common.


class Curve(NamedTuple):
    """Linear between the knots `x`, and level beyond the last ones."""

    x: np.ndarray
    y: np.ndarray  # [knots, outputs]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredColumn(Column):
    """Each table is [knots, outputs], and is 0 for the average person."""

    points: np.ndarray
    expected: np.ndarray  # the column's part in the normal score that the model usually gives
    trend: np.ndarray  # [outputs]: how the points grow, on average, with the given normal score


@dataclass(frozen=True, eq=False)
class Scorecard:
    columns: tuple[ScoredColumn, ...]
    score: Curve  # from the given score, or with several classes its logarithm, to points
    result: Curve | None  # from the total to the new score; None with several classes
    profile: ScoreProfile  # of the given scores
    score_column: int = -1  # of two probabilities, the one that is the score

    def encoder_from(self, encoder: Encoder | None) -> Encoder | None:
        """As much of `encoder` as reading these columns takes, which describes nobody."""
        if encoder is None:
            return None
        columns = [
            replace(encoder.column(each.name), categories=each.categories, fill=None)
            for each in self.columns
        ]
        return Encoder(tuple(columns), encoder.fill, {})

    def read(self, source: Any, encoder: Encoder | None) -> tuple[np.ndarray, list[str]]:
        """The values [people, columns] of a table or a matrix, and notices."""
        values, notices = [], []
        for column in self.columns:
            cells = read_cells(source, encoder, column.name)
            values.append(column.values(cells))
            if isinstance(cells, Categories):
                notices += unseen_notices(column.name, cells.names, column.categories)
                missing = cells.missing
            else:
                missing = int(np.isnan(cells).sum())
            if missing:
                notices.append(
                    f"Column {column.name!r}: {missing:,} missing value(s) get the average points."
                )
        return np.array(values).T, notices

    def warn_of_far(self, values: np.ndarray) -> None:
        """For a matrix. A table's schema has ranges of its own."""
        for column, own in zip(self.columns, values.T, strict=True):
            warn_if_far(column.name, own, column.knots)

    def apply(self, outputs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """A score or probabilities [people, width] after the layer. Each row stands alone."""
        given = scores_of(outputs, self.score_column)
        return outputs_of(
            self.results(given, self.totals(given, values)), outputs, self.score_column
        )

    def totals(self, given: np.ndarray, values: np.ndarray) -> np.ndarray:
        inputs = given if given.shape[1] == 1 else floored_logs(given)
        curves = zip(inputs.T, self.score.y.T, strict=True)
        totals = np.column_stack([np.interp(own, self.score.x, y) for own, y in curves])
        for column, own in zip(self.columns, values.T, strict=True):
            totals += column.lookup(column.points, own)
        return totals

    def results(self, given: np.ndarray, totals: np.ndarray) -> np.ndarray:
        if self.result is None:
            powers = np.exp(totals - totals.max(axis=1, keepdims=True))
            return powers / powers.sum(axis=1, keepdims=True)
        # Whoever lies beyond the known scores keeps that lead, or extreme amounts would be cut.
        excess = given - np.clip(given, self.score.x[0], self.score.x[-1])
        return np.interp(totals, self.result.x, self.result.y[:, 0]) + excess

    def check(self, outputs: np.ndarray, values: np.ndarray) -> list[str]:
        """Refuse outputs that cannot be those of the model behind this layer. Returns warnings."""
        pairs = list(zip(self.columns, values.T, strict=True))
        expected = np.zeros((len(outputs), self.score.y.shape[1]))
        for column, own in pairs:
            expected += column.lookup(column.expected, own)
        is_extreme = np.any([(own < c.knots[0]) | (own > c.knots[-1]) for c, own in pairs], axis=0)
        return self.profile.check(scores_of(outputs, self.score_column), expected, is_extreme)

    def explain(self, outputs: np.ndarray, values: np.ndarray) -> pd.DataFrame:
        """Each person's main reasons, whose points and `points_other` sum to their move.

        A column's part is what the result would lose if it had the points that are usual at this
        given score. Those parts need not sum to the move, so they share the rest by their size.
        With several classes, the move is that of the class that is predicted.
        """
        given = scores_of(outputs, self.score_column)
        totals, standing = self.totals(given, values), self.profile.normal_scores(given)
        results = self.results(given, totals)
        shown = np.arange(len(given)), results.argmax(axis=1)
        parts, sizes = np.empty((2, len(given), len(self.columns)))
        for place, (column, own) in enumerate(zip(self.columns, values.T, strict=True)):
            lead = column.lookup(column.points, own) - column.trend * standing
            parts[:, place] = (results - self.results(given, totals - lead))[shown]
            sizes[:, place] = np.abs(lead).sum(axis=1) + np.finfo(float).eps
        moves = (results - given)[shown][:, None]
        parts += (moves - parts.sum(axis=1, keepdims=True)) * sizes / sizes.sum(1, keepdims=True)
        return _reasons([column.name for column in self.columns], parts, moves)

    def to_frame(self, classes: Sequence[str] = ()) -> pd.DataFrame:
        """The content of scorecard.csv. A row gives `points + per_unit * x` for the x it covers."""
        rows = []
        for output, name in enumerate(classes if self.result is None else [None]):
            found = [_pieces(self.score.x, self.score.y[:, output]).assign(part="score")]
            for column in self.columns:
                points = column.points[:, output]
                if column.categories:
                    table = pd.DataFrame({"value": column.categories, "points": points})
                else:
                    table = _pieces(column.knots, points)
                found.append(table.assign(part="column", column=column.name))
            rows += [table.assign(**{"class": name}) for table in found]
        if self.result is not None:
            low, high = self.score.x[[0, -1]]
            excess = {"from": [-UNBOUNDED, high], "to": [low, UNBOUNDED], "points": [-low, -high]}
            rows.append(_pieces(self.result.x, self.result.y[:, 0]).assign(part="result"))
            rows.append(pd.DataFrame(excess).assign(part="excess", per_unit=1.0))
        headings = ["part", "class", "column", "value", "from", "to", "points", "per_unit"]
        frame = pd.concat(rows, ignore_index=True).reindex(columns=headings)
        frame = frame.fillna({"per_unit": 0.0})
        return frame if self.result is None else frame.drop(columns="class")

    def to_stored(self) -> dict[str, Any]:
        """A tree of arrays and plain values."""
        return {
            "columns": [asdict(column) for column in self.columns],
            "score": self.score._asdict(),
            "result": self.result and self.result._asdict(),
            "profile": self.profile._asdict(),
            "score_column": self.score_column,
        }

    @staticmethod
    def from_stored(content: dict[str, Any]) -> "Scorecard":
        def arrays(fields: dict[str, Any]) -> dict[str, Any]:
            plain = {"name": str, "categories": tuple}
            return {name: plain.get(name, np.array)(value) for name, value in fields.items()}

        return Scorecard(
            tuple(ScoredColumn(**arrays(column)) for column in content["columns"]),
            Curve(**arrays(content["score"])),
            content["result"] and Curve(**arrays(content["result"])),
            ScoreProfile(**arrays(content["profile"])),
            content["score_column"],
        )


def explanation(layer: Any, outputs: np.ndarray, values: Any) -> pd.DataFrame:
    """The reasons, which are empty where no layer moves anybody."""
    if layer is None:
        return _reasons([], np.zeros((len(outputs), 0)), np.zeros((len(outputs), 1)))
    return layer.explain(outputs, values)


def scores_of(outputs: np.ndarray, score_column: int = -1) -> np.ndarray:
    """The columns that a layer moves. Of two probabilities, one follows from the other."""
    return outputs[:, [score_column]] if outputs.shape[1] == 2 else outputs


def outputs_of(scores: np.ndarray, like: np.ndarray, score_column: int = -1) -> np.ndarray:
    """The inverse of `scores_of`, for outputs that are `like` these."""
    if like.shape[1] != 2:
        return scores
    return np.hstack([scores, 1 - scores] if score_column == 0 else [1 - scores, scores])


def floored_logs(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, MIN_PROBABILITY))


def _reasons(names: Sequence[str], parts: np.ndarray, moves: np.ndarray) -> pd.DataFrame:
    """The largest `parts`, led by the one that does most for the move. No move has no reason."""
    parts = np.pad(np.where(moves == 0, 0, parts), ((0, 0), (0, REASONS)))
    largest = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :REASONS]
    points = np.take_along_axis(parts, largest, axis=1)
    order = np.argsort(np.where(points == 0, np.inf, -points * moves), axis=1, kind="stable")
    largest, points = (np.take_along_axis(each, order, axis=1) for each in (largest, points))
    reasons = np.array([*names, None], object)[np.where(points == 0, -1, largest)]
    table: dict[str, Any] = {}
    for place in range(REASONS):
        table |= {f"reason_{place + 1}": reasons[:, place], f"points_{place + 1}": points[:, place]}
    return pd.DataFrame(table | {"points_other": moves[:, 0] - points.sum(axis=1)})


def _pieces(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    slopes = np.r_[0, np.diff(y) / np.diff(x), 0]
    intercepts = np.r_[y[0], y] - slopes * np.r_[x[0], x]
    ends = {"from": np.r_[-UNBOUNDED, x], "to": np.r_[x, UNBOUNDED]}
    return pd.DataFrame(ends | {"points": intercepts, "per_unit": slopes})
