"""A fair layer in words and plots: what it chose, its points, and whom it moves most."""

import io
from collections.abc import Mapping, Sequence
from typing import Any
from warnings import catch_warnings

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from redress_jax.keywords import spell
from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report import plots
from redress_jax.report.alternatives import CLEARLY_FAIRER, MODELS
from redress_jax.report.audit_page import Description, Section
from redress_jax.report.training import Point, TradeOff, gap_statement, resolution_warnings
from redress_jax.scorecard.layer import FittedLayer
from redress_jax.scorecard.scorecard import REASONS, Scorecard, ScoredColumn
from redress_jax.training.options import TrainOptions
from redress_jax.words import listed

BUDGETS = (0.25, 0.5, 1.0, 2.0, 4.0)
PLOTTED_COLUMNS, PLOTTED_CATEGORIES, PLOTTED_CLASSES = 18, 12, 8


def layer_trade_off(
    layer: FittedLayer, options: TrainOptions, others: Mapping[str, Sequence[Point]]
) -> TradeOff:
    budget, measure = options.max_utility_drop, layer.sample.measure
    return TradeOff(layer.trace, budget, measure, "peer-gap ratio", others, "the layer")


def layer_statements(layer: FittedLayer, options: TrainOptions, group_keyword: str) -> list[str]:
    """What was chosen, which columns count, and what happened between groups."""
    sample, found = layer.sample, [layer_trade_off(layer, options, {}).statement()]
    if layer.unused:
        found.append(
            f"The model was not seen to use {listed(layer.unused, 12)}. Such columns get no "
            "points, and decide who is similar only if you name them in `oracle_columns`."
        )
    if not sample.groups:
        found.append(f"Gaps between groups were not checked: name them with `{group_keyword}`.")
    else:
        decisions = sample.decisions(layer.results[sample.validation])
        found.append(gap_statement(sample.validation_gaps.gaps(decisions), "validation"))
    return list(map(spell, found))


def describe_layer(
    trade_off: TradeOff, statements: list[str], sections: Sequence[Section]
) -> Description:
    warnings = resolution_warnings(trade_off.trace.error, trade_off.max_utility_drop)
    return Description(
        statements,
        [*warnings, *_trade_off_warnings(trade_off)],
        [_trade_off_section(trade_off, statements), *sections],
        {"trade_off": _trade_off_summary(trade_off)},
    )


def _trade_off_section(trade_off: TradeOff, statements: Sequence[str]) -> Section:
    others, first = trade_off.others, trade_off.trace.checks[0]
    notes = [
        *statements,
        "The table has the lowest peer-gap ratio at each cost, with no margin for noise. Averaging "
        "is held to the same shares, and would have to store people to serve newcomers.",
        *(
            f"{MODELS[name]} has {_described(trade_off, points[0])}."
            for name, points in others.items()
            if name != "averaging"
        ),
    ]
    rows = []
    for budget in sorted({*BUDGETS, trade_off.max_utility_drop}):
        ours, theirs = (
            _fairest([first, *points], first.utility - budget / 100)
            for points in (trade_off.trace.checks, others["averaging"])
        )
        remark = " (ruled out)" if ours.refused else ""
        rows.append([f"{budget:g}", f"{-ours.fairness:.3f}{remark}", f"{-theirs.fairness:.3f}"])
    headings = [f"Points of {UTILITIES[trade_off.utility]}", "The layer", MODELS["averaging"]]
    return Section("The trade-off", notes, plots.png(trade_off.plot()), headings, rows)


def _trade_off_warnings(trade_off: TradeOff) -> list[str]:
    """Of each alternative that is as useful as the chosen layer, and clearly fairer."""
    chosen = trade_off.trace.chosen
    best = {
        name: _fairest([chosen, *points], chosen.utility)
        for name, points in trade_off.others.items()
    }
    return [
        f"{MODELS[name]} does better on validation data: it has {_described(trade_off, point)}, "
        f"against {_described(trade_off, chosen)}."
        for name, point in best.items()
        if point.fairness >= chosen.fairness + CLEARLY_FAIRER
    ]


def _trade_off_summary(trade_off: TradeOff) -> Mapping[str, list[dict[str, float]]]:
    curves: dict[str, Any] = {
        "layer": trade_off.trace.checks,
        "chosen": [trade_off.trace.chosen],
        **trade_off.others,
    }
    return {
        name: [{"utility": point.utility, "peer_gap_ratio": -point.fairness} for point in points]
        for name, points in curves.items()
    }


def points_section(
    scorecard: Scorecard, kinds: Mapping[str, str], classes: Sequence[str]
) -> Section:
    """A panel for each column, on one scale. `kinds` says which columns hold dates."""
    columns = sorted(scorecard.columns, key=lambda column: -np.ptp(column.points))
    shown, across = columns[:PLOTTED_COLUMNS], min(len(columns), 3)
    down = -(-len(shown) // across)
    # The browser draws the text, so names in any script show, and none is read as a formula.
    style = {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}
    with matplotlib.rc_context(style), catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure, image = Figure((3.1 * across, 2.7 * down), layout="constrained"), io.BytesIO()
        panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        for axes, column in zip(panels, shown, strict=False):
            _draw_points(axes, column, kinds.get(column.name) == "date")
        for axes in panels[len(shown) :]:
            axes.set_visible(False)
        figure.supylabel("points")
        if scorecard.result is None:
            names = list(map(_label, classes[:PLOTTED_CLASSES]))
            figure.legend(
                panels[0].lines, names, loc="outside lower center", ncols=4, frameon=False
            )
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    notes = [
        "A result is a rising function of the given score's points plus these. The average person "
        f"has 0 in each column. For scale, the given score's points span "
        f"{np.ptp(scorecard.score.y):.3g}. "
        "scorecard.csv, in the model folder, has the whole table."
    ]
    if more := len(columns) - len(shown):
        notes.append(f"{more:,} more column(s) have fewer points.")
    return Section("The scorecard", notes, image.getvalue())


def moves_section(heading: str, ids: Sequence[str], moves: pd.DataFrame) -> Section:
    """`moves` has a row of `before`, `after` and the reasons for each of `ids`."""
    rows = []
    for person, move in zip(ids, moves.to_dict("records"), strict=True):
        reasons = [(move[f"reason_{n}"], move[f"points_{n}"]) for n in range(1, REASONS + 1)]
        named = [f"{name} {points:+.2g}" for name, points in reasons if points]
        rows.append([person, f"{move['before']:.4g}", f"{move['after']:.4g}", ", ".join(named)])
    note = (
        "Each reason is a column in which the person differs from those who usually get their "
        "given score, with its part of the move."
    )
    headings = [heading, "Before", "After", "Main reasons"]
    return Section("The people who moved most", [note], None, headings, rows)


def _draw_points(axes: Axes, column: ScoredColumn, is_date: bool) -> None:
    points = column.points[:, :PLOTTED_CLASSES]
    if column.categories:
        places = np.unique(np.linspace(0, len(points) - 1, PLOTTED_CATEGORIES).round().astype(int))
        axes.plot(points[places], "o", ms=4)
        names = [_label(column.categories[place], 16) for place in places]
        axes.set_xticks(range(len(places)), names, rotation=50, ha="right", rotation_mode="anchor")
    else:
        axes.plot(column.knots.astype("datetime64[s]") if is_date else column.knots, points, ".-")
        axes.tick_params("x", rotation=30)
    axes.set_title(_label(column.name))
    plots.style_axes(axes)


def _label(text: str, most: int = 28) -> str:
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def _fairest(points: Sequence[Any], floor: float) -> Any:
    return max((point for point in points if point.utility >= floor), key=lambda p: p.fairness)


def _described(trade_off: TradeOff, point: Any) -> str:
    utility = f"{UTILITIES[trade_off.utility]} {write_utility(trade_off.utility, point.utility)}"
    return f"{utility} at a peer-gap ratio of {-point.fairness:.3f}"
