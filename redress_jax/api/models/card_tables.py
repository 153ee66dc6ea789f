"""A scorecard as it is stored in model.json, and as the tables that people read."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from redress_jax.scorecard.card import Curve, Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer
from redress_jax.scorecard.reasons import Reasons

UNBOUNDED = 1e300  # Spreadsheets and databases have no infinity in common.
HEADINGS = ["part", "class", "column", "value", "from", "to", "points", "per_unit"]


def card_from_stored(content: Mapping[str, Any]) -> Scorecard:
    """From `asdict` of a card, with lists in place of its arrays."""
    columns = []
    for column in content["columns"]:
        typed = {"knots": np.array(column["knots"]), "categories": tuple(column["categories"])}
        columns.append(Column(**column | typed))
    points = tuple(np.array(table) for table in content["points"])
    result = content["result"] and curve_from_stored(content["result"])
    return Scorecard(tuple(columns), points, np.array(content["base"]), result)


def curve_from_stored(content: Mapping[str, Any]) -> Curve:
    return Curve(np.array(content["x"]), np.array(content["y"]))


def card_frame(card: Scorecard, classes: Sequence[str], layer: Layer | None = None) -> pd.DataFrame:
    """The content of scorecard.csv. A row gives `points + per_unit * x` for the x it covers."""
    parts = []
    for output, name in enumerate(classes if card.result is None else [None]):
        own = [_base_rows(card, output, layer)]
        for column, table in zip(card.columns, card.points, strict=True):
            own.append(_column_rows(column, table[:, output]))
        parts += [rows.assign(**{"class": name}) for rows in own]
    if card.result is not None:
        parts.append(_pieces(card.result.x, card.result.y).assign(part="result"))
    if layer is not None:
        parts += _layer_rows(layer)
    frame = pd.concat(parts, ignore_index=True).reindex(columns=HEADINGS)
    frame = frame.fillna({"per_unit": 0.0})
    return frame if card.result is None else frame.drop(columns="class")


def _base_rows(card: Scorecard, output: int, layer: Layer | None) -> pd.DataFrame:
    if layer is None:
        return pd.DataFrame({"part": ["base"], "points": [card.base[output]]})
    return _pieces(layer.score.x, layer.score.y + card.base[output]).assign(part="score")


def _column_rows(column: Column, points: np.ndarray) -> pd.DataFrame:
    if column.categories:
        rows = pd.DataFrame({"value": column.categories, "points": points})
    else:
        rows = _pieces(column.knots, points)
    rows["part"] = "column"
    if column.takes_missing:
        rows = pd.concat([rows, pd.DataFrame({"part": ["missing"], "points": [0.0]})])
    return rows.assign(column=column.name)


def _layer_rows(layer: Layer) -> list[pd.DataFrame]:
    found = []
    if layer.card.result is not None:
        low, high = layer.score.x[[0, -1]]
        excess = {"from": [-UNBOUNDED, high], "to": [low, UNBOUNDED], "points": [-low, -high]}
        found.append(pd.DataFrame(excess).assign(part="excess", per_unit=1.0))
    if layer.cap is not None and layer.cap.largest_move is None:
        found.append(pd.DataFrame({"part": ["odds_ratio"], "points": [layer.cap.odds_ratio]}))
    elif layer.cap is not None:
        found.append(pd.DataFrame({"part": ["largest_move"], "points": [layer.cap.largest_move]}))
    return found


def _pieces(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Those of a curve, with a level one at either end."""
    slopes = np.r_[0, np.diff(y) / np.diff(x), 0]
    intercepts = np.r_[y[0], y] - slopes * np.r_[x[0], x]
    ends = {"from": np.r_[-UNBOUNDED, x], "to": np.r_[x, UNBOUNDED]}
    return pd.DataFrame(ends | {"points": intercepts, "per_unit": slopes})


def reasons_frame(
    columns: Sequence[Column], reasons: Reasons, needed: np.ndarray | None = None
) -> pd.DataFrame:
    """`reason_1` and `points_1`, and perhaps `needed_1`, and so on."""
    # The last entry serves the place -1 of no reason.
    names = np.array([*(column.name for column in columns), None], object)
    table = {}
    for rank in range(reasons.columns.shape[1]):
        table[f"reason_{rank + 1}"] = names[reasons.columns[:, rank]]
        table[f"points_{rank + 1}"] = reasons.points[:, rank]
        if needed is not None:
            table[f"needed_{rank + 1}"] = needed[:, rank]
    # With inferred types, a column without any reason would differ from one batch to the next.
    return pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in table.items()})
