"""The pictures of a layer or a scorecard: each column's points, and the trade-off."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.model_names import MODELS
from redress_jax.report.sections import Section
from redress_jax.report.svg import COLOURS, Chart
from redress_jax.report.trade_off import TradeOff
from redress_jax.scorecard.card import Scorecard
from redress_jax.scorecard.columns import Column
from redress_jax.scorecard.layer import Layer

PLOTTED_COLUMNS = 18  # More would make the page too long. scorecard.csv has them all.
PLOTTED_CATEGORIES = 12  # So many labels fit beneath a picture.
GREY = "#888"


class _Dots(NamedTuple):
    name: str
    points: Sequence[Any]  # each with a utility and a fairness
    colour: str
    radius: float = 3


def points_section(
    card: Scorecard, dates: Collection[str], classes: Sequence[str], layer: Layer | None = None
) -> Section:
    """The columns with the most points first, all on one scale. `dates` names such columns."""
    spans = np.array([np.ptp(points) for points in card.points])
    widest_first = np.argsort(-spans, kind="stable")
    shown = [place for place in widest_first[:PLOTTED_COLUMNS] if card.points[place].any()]
    tables = [card.points[place] for place in shown]
    low = min(map(np.min, tables), default=0)
    high = max(map(np.max, tables), default=0)
    names = classes if card.result is None else ()
    images = []
    for place in shown:
        column = card.columns[place]
        is_date = column.name in dates
        images.append(_points_picture(column, card.points[place], (low, high), is_date, names))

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
    left_out = len(card.columns) - len(shown)
    if left_out:
        notes.append(f"{left_out:,} more column(s) have fewer points, or none.")
    return Section("The scorecard", notes, images)


def write_value(value: float, is_date: bool) -> str:
    """A number of a column, or the day that it stands for."""
    if is_date:
        moment = np.datetime64(int(value), "s")
        return str(moment.astype("datetime64[D]"))
    if 1e3 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def _points_picture(
    column: Column,
    points: np.ndarray,
    scale: tuple[float, float],
    is_date: bool,
    classes: Sequence[str],
) -> bytes:
    xs = column.knots
    if column.categories:
        evenly_spaced = np.linspace(0, len(xs) - 1, PLOTTED_CATEGORIES)
        shown = np.unique(evenly_spaced.round().astype(int))
        points = points[shown]
        xs = np.arange(1.0, len(shown) + 1)
        chart = Chart(column.name, (0.5, len(shown)), scale)
        for x, place in zip(xs, shown, strict=True):
            chart.slanted_tick(x, column.categories[place])
    else:
        ends = (xs[0], xs[-1])
        chart = Chart(column.name, ends, scale)
        ticks = np.linspace(*ends, 3)
        chart.ticks([write_value(x, is_date) for x in ticks])
    for end in scale:
        chart.level(end, f"{end:.3g}")
    _mark_level(chart, 0, "0")
    for own, colour in zip(points.T, COLOURS, strict=False):
        chart.dots(xs, own, colour)
        if not column.categories:
            chart.line(xs, own, colour)
    for name, colour in zip(classes, COLOURS, strict=False):
        chart.caption(f"● {name}", colour)
    return chart.to_bytes()


def trade_off_picture(trade_off: TradeOff) -> bytes:
    """Utility against the peer-gap ratio, for every candidate and alternative."""
    series = _series(trade_off)
    vanilla = trade_off.trace.checks[0]
    floor = vanilla.utility - trade_off.max_utility_drop / 100
    everything = [point for dots in series for point in dots.points]
    ratios, utilities = _coordinates(everything)
    utilities = np.append(utilities, floor)
    chart = Chart(
        title=f"Validation {UTILITIES[trade_off.utility]} by peer-gap ratio",
        across=(ratios.min(), ratios.max()),
        up=(utilities.min(), utilities.max()),
    )
    ticks = np.linspace(*chart.across, 3)
    chart.ticks([f"{ratio:.3f}" for ratio in ticks])
    for end in chart.up:
        chart.level(end, write_utility(trade_off.utility, end))
    _mark_level(chart, floor, "budget")
    chart.caption("A lower ratio is fairer.")
    for dots in series:
        if dots.points:
            xs, ys = _coordinates(dots.points)
            chart.dots(xs, ys, dots.colour, dots.radius)
            chart.caption(f"● {dots.name}", dots.colour)
    return chart.to_bytes()


def _series(trade_off: TradeOff) -> list[_Dots]:
    """The later ones are drawn on top."""
    vanilla, *tried = trade_off.trace.checks
    refused = [check for check in tried if check.refused]
    allowed = [check for check in tried if not check.refused]
    blue, orange, *other_colours = COLOURS
    series = [
        _Dots("ruled out", refused, "#bbb"),
        _Dots("candidates", allowed, blue),
    ]
    for name, colour in zip(trade_off.others, other_colours, strict=False):
        points = trade_off.others[name]
        series.append(_Dots(MODELS[name].lower(), points, colour))
    series.append(_Dots("vanilla", [vanilla], "#000", radius=5))
    series.append(_Dots("chosen", [trade_off.trace.chosen], orange, radius=5))
    return series


def _coordinates(points: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    ratios = [-point.fairness for point in points]
    utilities = [point.utility for point in points]
    return np.array(ratios), np.array(utilities)


def _mark_level(chart: Chart, y: float, label: str) -> None:
    if not chart.is_clear_of_ends(y):
        label = ""
    chart.level(y, label, GREY)
