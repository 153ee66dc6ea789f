"""A scorecard as it is stored in model.json, and as the tables that people read.

scorecard.csv holds the whole model, so that a spreadsheet or a database can apply it. Each of its
rows covers one category, or one straight piece of a curve.
"""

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
    for stored in content["columns"]:
        typed = {
            "knots": np.array(stored["knots"]),
            "categories": tuple(stored["categories"]),
        }
        columns.append(Column(**stored | typed))
    points = tuple(np.array(table) for table in content["points"])
    base = np.array(content["base"])
    result = None
    if content["result"]:
        result = curve_from_stored(content["result"])
    return Scorecard(tuple(columns), points, base, result)


def curve_from_stored(content: Mapping[str, Any]) -> Curve:
    return Curve(np.array(content["x"]), np.array(content["y"]))


def card_frame(card: Scorecard, classes: Sequence[str], layer: Layer | None = None) -> pd.DataFrame:
    """The content of scorecard.csv. A row gives `points + per_unit * x` for the x it covers."""
    # A card with a result curve gives one score. Any other has points for each class.
    if card.result is None:
        parts = []
        for output, name in enumerate(classes):
            for rows in _output_rows(card, output, layer):
                rows["class"] = name
                parts.append(rows)
    else:
        parts = _output_rows(card, 0, layer)
        result = _pieces(card.result.x, card.result.y)
        parts.append(result.assign(part="result"))
    if layer is not None:
        parts += _layer_rows(layer)

    frame = pd.concat(parts, ignore_index=True)
    frame = frame.reindex(columns=HEADINGS)
    frame = frame.fillna({"per_unit": 0.0})
    if card.result is not None:
        frame = frame.drop(columns="class")
    return frame


def _output_rows(card: Scorecard, output: int, layer: Layer | None) -> list[pd.DataFrame]:
    """Everything that adds to the total of one output."""
    parts = [_base_rows(card, output, layer)]
    for column, table in zip(card.columns, card.points, strict=True):
        points = table[:, output]
        parts.append(_column_rows(column, points))
    return parts


def _base_rows(card: Scorecard, output: int, layer: Layer | None) -> pd.DataFrame:
    """Under a layer, the base is part of the given score's points."""
    base = card.base[output]
    if layer is None:
        return _single_row("base", base)
    rows = _pieces(layer.score.x, layer.score.y + base)
    return rows.assign(part="score")


def _single_row(part: str, points: float) -> pd.DataFrame:
    return pd.DataFrame({"part": [part], "points": [points]})


def _column_rows(column: Column, points: np.ndarray) -> pd.DataFrame:
    if column.categories:
        rows = pd.DataFrame({"value": column.categories, "points": points})
    else:
        rows = _pieces(column.knots, points)
    rows["part"] = "column"
    if column.takes_missing:
        rows = pd.concat([rows, _single_row("missing", 0.0)])
    return rows.assign(column=column.name)


def _layer_rows(layer: Layer) -> list[pd.DataFrame]:
    """How far a given score lies beyond the ends of its curve, and the cap on a move."""
    parts = []
    if layer.card.result is not None:
        low = layer.score.x[0]
        high = layer.score.x[-1]
        excess = {
            "part": "excess",
            "from": [-UNBOUNDED, high],
            "to": [low, UNBOUNDED],
            "points": [-low, -high],
            "per_unit": 1.0,
        }
        parts.append(pd.DataFrame(excess))
    cap = layer.cap
    if cap is None:
        return parts
    if cap.largest_move is None:
        parts.append(_single_row("odds_ratio", cap.odds_ratio))
    else:
        parts.append(_single_row("largest_move", cap.largest_move))
    return parts


def _pieces(x: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Those of a curve, with a level one at either end."""
    inner_slopes = np.diff(y) / np.diff(x)
    slopes = np.r_[0, inner_slopes, 0]
    # A piece passes through the knot at its start. The first has none, and takes that at its end.
    through_x = np.r_[x[0], x]
    through_y = np.r_[y[0], y]
    pieces = {
        "from": np.r_[-UNBOUNDED, x],
        "to": np.r_[x, UNBOUNDED],
        "points": through_y - slopes * through_x,
        "per_unit": slopes,
    }
    return pd.DataFrame(pieces)


def reasons_frame(
    columns: Sequence[Column], reasons: Reasons, needed: np.ndarray | None = None
) -> pd.DataFrame:
    """`reason_1` and `points_1`, and perhaps `needed_1`, and so on."""
    column_names = [column.name for column in columns]
    names = np.array([*column_names, None], object)  # The last serves the place -1 of no reason.
    table = {}
    for place, chosen in enumerate(reasons.columns.T):
        rank = place + 1
        table[f"reason_{rank}"] = names[chosen]
        table[f"points_{rank}"] = reasons.points[:, place]
        if needed is not None:
            table[f"needed_{rank}"] = needed[:, place]
    # With inferred types, a column without any reason would differ from one batch to the next.
    typed = {name: pd.Series(cells, dtype=cells.dtype) for name, cells in table.items()}
    return pd.DataFrame(typed)
