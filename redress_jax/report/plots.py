"""Plots of utility against fairness, drawn without a display."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from redress_jax.data.atomic import replacing
from redress_jax.learning.budget import Search

BLUE, ORANGE, GREY = "#1f66b3", "#d9730d", "#6b7280"
UTILITY_NAMES = {"auc": "AUC", "accuracy": "accuracy"}


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110, metadata={"Software": None})


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return image.getvalue()


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def trade_off(search: Search, budget: float, utility: str, fairness: str) -> Figure:
    """Every checkpoint of a budget search on validation data.

    A search that judged by minus the peer-gap ratio is drawn by the ratio itself.
    """
    is_gap = search.checks[0].fairness < 0
    useful = 100 * np.array([check.utility for check in search.checks])
    fair = np.array([check.fairness for check in search.checks]) * (-1 if is_gap else 100)
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    axes.scatter(fair[1:], useful[1:], s=16, color=BLUE, alpha=0.45, label="checkpoints")
    axes.axhline(useful[0] - 100 * budget, color=GREY, ls="--", label="floor of the budget")
    axes.scatter(fair[0], useful[0], s=70, marker="s", color=GREY, label="vanilla")
    chosen = search.chosen
    axes.scatter(fair[chosen], useful[chosen], s=190, marker="*", color=ORANGE, label="chosen")
    label = "peer-gap ratio (lower is fairer)" if is_gap else f"{fairness}, % (higher is fairer)"
    axes.set(xlabel=label, ylabel=f"{UTILITY_NAMES[utility]}, %", title="On validation data")
    figure.legend(frameon=False, loc="outside lower center", ncols=4)
    tidy(axes)
    return figure


def sweep(
    name: str,
    curves: Mapping[tuple[str, str], Mapping[float, np.ndarray]],
    baselines: Mapping[tuple[str, str], float],
) -> Figure:
    """A panel per (cell, figure): the mean and standard deviation over seeds against `name`.

    `curves` holds two figures per cell, in order; `baselines` holds vanilla's, where known.
    """
    figure = Figure((4.6 * len(curves) / 2, 5.4), layout="constrained")
    panels = figure.subplots(2, len(curves) // 2, sharex=True, squeeze=False).T.ravel()
    for place, (axes, (key, curve)) in enumerate(zip(panels, curves.items(), strict=True)):
        steps = sorted(curve)
        mean = np.array([curve[step].mean() for step in steps])
        deviation = np.array([curve[step].std(ddof=len(curve[step]) > 1) for step in steps])
        colour = ORANGE if place % 2 else BLUE
        axes.plot(steps, mean, "o-", color=colour, label="REDRESS")
        axes.fill_between(steps, mean - deviation, mean + deviation, color=colour, alpha=0.18, lw=0)
        if key in baselines:
            axes.axhline(baselines[key], color=GREY, ls="--", label="vanilla")
        axes.set(xscale="log", ylabel=f"{key[1]}, %")
        axes.set(**({"xlabel": name} if place % 2 else {"title": key[0]}))
        if max(steps) / min(steps) < 1000:
            axes.set_xticks(steps, [f"{step:g}" for step in steps])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(frameon=False)
        tidy(axes)
    return figure
