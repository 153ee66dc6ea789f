"""The trade-off curves of a comparison: every method's test figures over its budgets or gammas."""

from typing import TYPE_CHECKING, Any

import numpy as np

from redress_jax.benchmark.figures import Result
from redress_jax.metrics.utility import UTILITIES
from redress_jax.report import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In inches. It is as wide as a page's text, so that labels are printed at their own size.
WIDTH = 7.0
HEIGHT = 3.8
LABEL_POINTS = 8
LABEL_BACKGROUND = {"color": "white", "alpha": 0.8, "pad": 0}  # No curve may strike a label out.
# Where a point's label may stand, in points from it, with the label's corner that lies there.
PLACES = (
    ((4, 3), "left", "bottom"),
    ((4, -3), "left", "top"),
    ((-4, 3), "right", "bottom"),
    ((-4, -3), "right", "top"),
)
MARKERS = "os^DvPX<>*"


def trade_off_curves(means: list[Result], measure: str, metric: str) -> "Figure":
    """What people get, and beside it the paper's yardstick. `means` are those of results.json."""
    titles = {
        "utility": f"{UTILITIES[measure]}, %",
        metric: f"{metric.upper()}@10, % (higher is fairer)",
        "hits": "Hits@50, %",
        "overlap_gain": "overlap gain, % (higher is fairer)",
        "disagreement": "peers' disagreement, % (lower is fairer)",
    }
    outcome = ("overlap_gain", "hits") if "hits" in means[0] else ("disagreement", "utility")
    names = list(dict.fromkeys(row["method"] for row in means))
    figure = plots.new_figure(WIDTH, HEIGHT)
    curves = {}
    labels = []
    panels = [outcome, (metric, "utility")]
    for axes, (across, up) in zip(figure.subplots(1, 2), panels, strict=True):
        for place, name in enumerate(names):
            rows = [row for row in means if row["method"] == name and across in row]
            if rows:
                curves[name] = _draw_curve(axes, rows, across, up, place)
            for row in rows:
                point = (100 * row[across], 100 * row[up])
                labels.append((axes, _label(row), point, f"C{place}"))
        axes.set(xlabel=titles[across], ylabel=titles[up])
        axes.margins(0.12)  # The outermost points need room for their labels.
        plots.style_axes(axes)

    figure.suptitle(_caption(means), size="medium")
    entries = [name.replace("$", r"\$") for name in curves]
    figure.legend(curves.values(), entries, frameon=False, loc="outside lower center", ncols=4)
    _write_labels(figure, labels)
    return figure


def _draw_curve(axes: "Axes", rows: list[Result], across: str, up: str, place: int) -> Any:
    def values(key: str) -> list[float]:
        return [100 * row[key] for row in rows]

    def errors(key: str) -> list[float]:
        return [100 * np.ptp(row["intervals"].get(key, 0)) / 2 for row in rows]

    return axes.errorbar(
        values(across),
        values(up),
        xerr=errors(across),
        yerr=errors(up),
        color=f"C{place}",
        marker=MARKERS[place % len(MARKERS)],
        markersize=5,
        elinewidth=0.6,
        zorder=3 if len(rows) == 1 else 2,  # Curves begin at vanilla, and would hide it.
    )


def _label(row: Result) -> str:
    if row["gamma"] is not None:
        return f"\N{GREEK SMALL LETTER GAMMA} {row['gamma']:g}"
    return "" if row["max_utility_drop"] is None else f"{row['max_utility_drop']:g}"


def _write_labels(figure: "Figure", labels: list[tuple["Axes", str, Any, str]]) -> None:
    """Each goes to the first free place beside its point. One without any is left out."""
    figure.draw_without_rendering()  # This settles where the points lie on the page.
    taken: list[Any] = []
    for axes, text, point, colour in labels:
        for offset, across, up in PLACES if text else ():
            label = axes.annotate(
                text,
                point,
                offset,
                textcoords="offset points",
                ha=across,
                va=up,
                size=LABEL_POINTS,
                color=colour,
                in_layout=False,
                bbox=LABEL_BACKGROUND,
                zorder=10,
            )
            box = label.get_window_extent()
            is_inside = axes.bbox.containsx(box.x0) and axes.bbox.containsx(box.x1)
            if is_inside and not box.count_overlaps(taken):
                taken.append(box)
                break
            label.remove()


def _caption(means: list[Result]) -> str:
    sentences = ["On test data."]
    if any(row["max_utility_drop"] is not None for row in means):
        sentences.append("Plain numbers are budgets.")
    if means[0]["intervals"]:
        sentences.append("Bars are 95% intervals over seeds.")
    return " ".join(sentences)
