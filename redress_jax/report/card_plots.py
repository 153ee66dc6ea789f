"""The pictures of a layer or a scorecard: each column's points, and the trade-off."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.model_names import MODELS
from redress_jax.report.sections import Section
from redress_jax.report.svg import COLOURS, Chart
from redress_jax.report.trade_off import TradeOff
from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer

PLOTTED_COLUMNS, PLOTTED_CATEGORIES = 18, 12


def points_section(
    card: Scorecard, dates: Collection[str], classes: Sequence[str], layer: Layer | None = None
) -> Section:
    """The columns with the most points first, all on one scale. `dates` names such columns."""
    pairs = sorted(zip(card.columns, card.points, strict=True), key=lambda pair: -np.ptp(pair[1]))
    shown = [(column, points) for column, points in pairs[:PLOTTED_COLUMNS] if points.any()]
    low = min((points.min() for _, points in shown), default=0)
    high = max((points.max() for _, points in shown), default=0)
    names = classes if card.result is None else ()
    images = [
        _points_picture(column, points, (low, high), column.name in dates, names)
        for column, points in shown
    ]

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


def _points_picture(
    column: Column,
    points: np.ndarray,
    scale: tuple[float, float],
    is_date: bool,
    classes: Sequence[str],
) -> bytes:
    xs = column.knots
    if column.categories:
        shown = np.unique(np.linspace(0, len(xs) - 1, PLOTTED_CATEGORIES).round().astype(int))
        points = points[shown]
        xs = np.arange(1.0, len(shown) + 1)
        chart = Chart(column.name, (0.5, len(shown)), scale)
        for x, place in zip(xs, shown, strict=True):
            chart.slanted_tick(x, column.categories[place])
    else:
        chart = Chart(column.name, (xs[0], xs[-1]), scale)
        chart.ticks([write_value(x, is_date) for x in np.linspace(xs[0], xs[-1], 3)])
    for end in scale:
        chart.level(end, f"{end:.3g}")
    chart.level(0, "0" if chart.has_room_for(0) else "", "#888")
    for own, colour in zip(points.T, COLOURS, strict=False):
        chart.dots(xs, own, colour)
        if not column.categories:
            chart.line(xs, own, colour)
    for name, colour in zip(classes, COLOURS, strict=False):
        chart.caption(f"● {name}", colour)
    return chart.to_bytes()


def trade_off_picture(trade_off: TradeOff) -> bytes:
    """Utility against the peer-gap ratio, for every candidate and alternative."""
    vanilla, *tried = trade_off.trace.checks
    # Each has a name, its points, a colour and a radius. The later ones are drawn on top.
    series: list[tuple[str, Sequence[Any], str, float]] = [
        ("ruled out", [check for check in tried if check.refused], "#bbb", 3),
        ("candidates", [check for check in tried if not check.refused], COLOURS[0], 3),
    ]
    for (name, points), colour in zip(trade_off.others.items(), COLOURS[2:], strict=False):
        series.append((MODELS[name].lower(), points, colour, 3))
    series += [
        ("vanilla", [vanilla], "#000", 5),
        ("chosen", [trade_off.trace.chosen], COLOURS[1], 5),
    ]

    floor = vanilla.utility - trade_off.max_utility_drop / 100
    everything = [point for _, points, _, _ in series for point in points]
    ratios = [-point.fairness for point in everything]
    utilities = [floor, *(point.utility for point in everything)]
    title = f"Validation {UTILITIES[trade_off.utility]} by peer-gap ratio"
    chart = Chart(title, (min(ratios), max(ratios)), (min(utilities), max(utilities)))
    chart.ticks([f"{ratio:.3f}" for ratio in np.linspace(min(ratios), max(ratios), 3)])
    for end in chart.up:
        chart.level(end, write_utility(trade_off.utility, end))
    chart.level(floor, "budget" if chart.has_room_for(floor) else "", "#888")
    chart.caption("A lower ratio is fairer.")
    for name, points, colour, radius in series:
        if points:
            xs, ys = np.transpose([(-point.fairness, point.utility) for point in points])
            chart.dots(xs, ys, colour, radius)
            chart.caption(f"● {name}", colour)
    return chart.to_bytes()
