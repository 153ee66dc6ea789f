"""Utility and fairness over the snapshots, in words, a table and a plot.

A row is what a learner recorded at one snapshot. It has the snapshot's sizes, and a dict of figures
for each of "vanilla", "fair" and "degrees", which ranks pairs by the product of their degrees.
"""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from redress_jax.common.words import counted
from redress_jax.metrics.utility import UTILITIES, UtilityFigures
from redress_jax.report import plots
from redress_jax.report.sections import Description, Section
from redress_jax.report.trade_off import resolution_warnings

Row = Mapping[str, Any]
ON_LATER_LINKS = ("utility", "hits")
SIDES = {"vanilla": plots.GREY, "fair": plots.BLUE}


def means(rows: Sequence[Row]) -> dict[str, dict[str, float | None]]:
    """Each model's figures, averaged over the snapshots that had a next one to be tested on.

    Utility is weighted by the pairs tested, or a last period of a few links could swing it.
    """
    found = {}
    for side in (*SIDES, "degrees"):
        names = rows[0][side]
        found[side] = {name: _mean(rows, side, name) for name in names}
    return found


def _mean(rows: Sequence[Row], side: str, name: str) -> float | None:
    values = []
    weights = []
    for row in rows:
        value = row[side][name]
        pairs = row["pairs_scored"]
        if pairs and value is not None:
            values.append(value)
            weights.append(pairs if name in ON_LATER_LINKS else 1)
    return statistics.fmean(values, weights) if values else None


class Timeline:
    def __init__(
        self, rows: Sequence[Row], utility: str, k: int, tick: float | None, is_vanilla: bool
    ) -> None:
        self._rows = rows
        self._means = means(rows)
        self._tick = tick
        self._sides = ["vanilla"] if is_vanilla else list(SIDES)
        name = UTILITIES[utility]
        self._titles = {"overlap_gain": "overlap gain", "utility": f"{name} on the next snapshot"}
        if utility != "hits":
            self._titles["hits"] = "Hits@50 on the next snapshot"
        self._titles["reach"] = "share of candidates offered"
        if any(row["fair"]["ndcg"] is not None for row in rows):
            self._titles["ndcg"] = f"NDCG@{k}"

    def describe(self, max_utility_drop: float) -> Description:
        errors = self._column("standard_error")
        warnings = resolution_warnings(statistics.median(errors), max_utility_drop)
        warnings += self.warnings(max_utility_drop)
        until = self._rows[-1]["until"]
        return Description(
            statements=[*self.statements(), "", "The last model, which is the one that is kept:"],
            warnings=warnings,
            sections=[self.section()],
            extras={"time": {"mean": self._means, "snapshots": list(self._rows)}},
            ending=f" over time. The verdict is on the last model, with the edges until {until}.",
        )

    def last_utility(self) -> UtilityFigures:
        return UtilityFigures(f"Its own utility needs later links. {self.mean_of('utility')}")

    def warnings(self, max_utility_drop: float) -> list[str]:
        ours = self._means["fair"]["utility"]
        theirs = self._means["degrees"]["utility"]
        if ours is None or theirs is None:
            return []
        if theirs - ours <= max_utility_drop / 100:
            return []
        return [
            "The product of degrees is more useful than this model on later links, by more than "
            f"the budget: {theirs:.1%} against {ours:.1%}."
        ]

    def mean_of(self, name: str) -> str:
        by_side = []
        for side in self._sides:
            mean = self._means[side][name]
            by_side.append(f"{side} {_percent(mean)}")
        tested = int(np.count_nonzero(self._column("pairs_scored")))
        tests = counted(tested, "test")
        title = self._titles[name]
        return f"Mean {title}, over {tests}: {', '.join(by_side)}."

    def statements(self) -> list[str]:
        lines = [self.mean_of("overlap_gain")]
        for name, value in self._means["degrees"].items():
            if name in self._titles and name in ON_LATER_LINKS:
                yardstick = f"The product of a pair's degrees reaches {_percent(value)}."
                lines.append(f"{self.mean_of(name)} {yardstick}")
        for name in ("reach", "ndcg"):
            if name in self._titles:
                lines.append(self.mean_of(name))
        lines.append(self._tested_pairs())
        kept_vanilla = self._column("chosen_epoch").count(0)
        if len(self._sides) > 1 and kept_vanilla:
            snapshots = counted(kept_vanilla, "snapshot")
            lines.append(f"At {snapshots}, nothing fairer fitted the budget.")
        return lines

    def _tested_pairs(self) -> str:
        scored = sum(self._column("pairs_scored"))
        unseen = sum(self._column("pairs_unseen"))
        text = f"The tests set {counted(scored, 'later link')} against as many random pairs."
        if unseen:
            text += f" They leave out {unseen:,} with somebody who was new or long absent."
        return text

    def _column(self, key: str) -> list[Any]:
        return [row[key] for row in self._rows]

    def section(self) -> Section:
        order = ""
        if len(self._sides) > 1:
            order = f" ({' → '.join(self._sides)})"
        headings = ["Edges until", "People", "Linked pairs", "Pairs tested"]
        for title in self._titles.values():
            headings.append(title[0].upper() + title[1:] + order)
        table = []
        for row in self._rows:
            sizes = [f"{row[key]:,}" for key in ("nodes", "edges", "pairs_scored")]
            figures = [self._cell(row, name) for name in self._titles]
            table.append([row["until"], *sizes, *figures])
        return Section(
            title="Over time",
            notes=self.statements(),
            image=[plots.png(self.plot(name)) for name in self._titles],
            headings=headings,
            rows=table,
        )

    def plot(self, name: str) -> Figure:
        figure = plots.new_figure(plots.PHONE_WIDTH, 2.6)
        axes = figure.subplots()
        times = np.array(self._column("last_time"))
        if self._tick is not None:
            times = (times * self._tick).astype("datetime64[s]")
            locator = AutoDateLocator(minticks=3, maxticks=7)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        for side in self._sides:
            values = np.array([row[side][name] for row in self._rows], float)
            axes.plot(times, 100 * values, "o-", color=SIDES[side], label=side, markersize=4)
        axes.set_title(f"{self._titles[name]}, %", loc="left", fontsize="medium")
        axes.set_xlabel("the last edge that the model saw")
        plots.style_axes(axes)
        figure.legend(frameon=False, loc="outside lower center", ncols=2)
        return figure

    def _cell(self, row: Row, name: str) -> str:
        values = [row[side][name] for side in self._sides]
        if None in values:
            return _percent(None)
        return " → ".join(map(_percent, values))


def _percent(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1%}"
