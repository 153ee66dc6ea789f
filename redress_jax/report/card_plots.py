"""A scorecard's points, as a small picture for each column.

The pictures are SVG, written from a template. Matplotlib would take a tenth of a second for each,
and the browser draws the text, so names in any script show.
"""

from collections.abc import Collection, Sequence
from html import escape

import numpy as np

from redress_jax.report.sections import Section
from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer

PLOTTED_COLUMNS, PLOTTED_CATEGORIES = 18, 12
# One for each class that is plotted. They are Okabe and Ito's, which suit colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# The picture's size, and the box within it that holds the points, in pixels.
WIDTH, HEIGHT = 360, 250
LEFT, RIGHT, TOP, BOTTOM = 64, 335, 30, 165
LINE_HEIGHT = 16


def points_section(
    card: Scorecard, dates: Collection[str], classes: Sequence[str], layer: Layer | None = None
) -> Section:
    """The columns with the most points first, all on one scale. `dates` names such columns."""
    pairs = sorted(zip(card.columns, card.points, strict=True), key=lambda pair: -np.ptp(pair[1]))
    shown = [(column, points) for column, points in pairs[:PLOTTED_COLUMNS] if points.any()]
    low = min((points.min() for _, points in shown), default=0)
    high = max((points.max() for _, points in shown), default=0)
    images = [_picture(column, points, low, high, column.name in dates) for column, points in shown]
    if card.result is None and shown:
        images.append(_legend(classes))

    if layer is None:
        notes = ["A score is a rising function of the sum of these points."]
    else:
        notes = [
            "A result is a rising function of the given score's points plus these, and is then "
            "held near the given score. For scale, that score's points span "
            f"{np.ptp(layer.score.y):.3g}."
        ]
    notes.append(
        "The average person has 0 in each column. scorecard.csv, in the model folder, has the "
        "whole table."
    )
    if len(shown) < len(pairs):
        notes.append(f"{len(pairs) - len(shown):,} more column(s) have fewer points, or none.")
    return Section("The scorecard", notes, images)


def write_value(value: float, is_date: bool) -> str:
    """A number of a column, or the day that it stands for."""
    if is_date:
        return str(np.datetime64(int(value), "s").astype("datetime64[D]"))
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _picture(column: Column, points: np.ndarray, low: float, high: float, is_date: bool) -> bytes:
    def height(value: float) -> float:
        return float(np.interp(value, [low, high], [BOTTOM, TOP]))

    parts = [
        _text(WIDTH / 2, 16, _label(column.name, 40), 'text-anchor="middle" font-weight="600"')
    ]
    # The line at 0 goes unnamed where its label would touch another.
    is_clear = min(height(low) - height(0), height(0) - height(high)) > LINE_HEIGHT
    for level in (low, 0, high):
        y = height(level)
        parts.append(f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{"#ddd" if level else "#888"}"/>')
        if level or is_clear:
            parts.append(_text(LEFT - 8, y + 4, f"{level:.3g}", 'text-anchor="end"'))

    if column.categories:
        places = np.unique(np.linspace(0, len(points) - 1, PLOTTED_CATEGORIES).round().astype(int))
        points = points[places]
        xs = np.linspace(LEFT + 10, RIGHT, len(places))
        for x, place in zip(xs, places, strict=True):
            turned = f'text-anchor="end" transform="rotate(-50 {x:.1f} {BOTTOM + 14})"'
            parts.append(_text(x, BOTTOM + 14, _label(column.categories[place], 14), turned))
    else:
        ends = column.knots[[0, -1]]
        xs = np.interp(column.knots, ends, [LEFT, RIGHT])
        ticks = zip(np.linspace(LEFT, RIGHT, 3), np.linspace(ends[0], ends[1], 3), strict=True)
        for (x, value), anchor in zip(ticks, ("start", "middle", "end"), strict=True):
            parts.append(
                _text(x, BOTTOM + 20, write_value(value, is_date), f'text-anchor="{anchor}"')
            )

    for own, colour in zip(points.T, COLOURS, strict=False):
        dots = [(f"{x:.1f}", f"{height(value):.1f}") for x, value in zip(xs, own, strict=True)]
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in dots]
        if not column.categories:
            path = " ".join(map(",".join, dots))
            parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}"/>')
    return _svg(parts, HEIGHT if column.categories else BOTTOM + 30)


def _legend(classes: Sequence[str]) -> bytes:
    parts = [
        _text(LEFT, LINE_HEIGHT * (1 + place), f"● {_label(name, 36)}", f'fill="{colour}"')
        for place, (name, colour) in enumerate(zip(classes, COLOURS, strict=False))
    ]
    return _svg(parts, LINE_HEIGHT * (1 + len(parts)))


def _svg(parts: Sequence[str], height: int) -> bytes:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(parts)}</svg>'
    ).encode()


def _text(x: float, y: float, text: str, attributes: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def _label(text: str, most: int) -> str:
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else text[: most - 1] + "…"
