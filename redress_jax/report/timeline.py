"""Utility and fairness over the snapshots, in words, a table and a plot."""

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

    def mean(side: str, name: str) -> float | None:
        known = [row for row in rows if row["pairs_scored"] and row[side][name] is not None]
        weights = [row["pairs_scored"] if name in ON_LATER_LINKS else 1 for row in known]
        return statistics.fmean([row[side][name] for row in known], weights) if known else None

    return {
        side: {name: mean(side, name) for name in rows[0][side]} for side in (*SIDES, "degrees")
    }


class Timeline:
    def __init__(
        self, rows: Sequence[Row], utility: str, k: int, tick: float | None, is_vanilla: bool
    ) -> None:
        self._rows = rows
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
        error = statistics.median(row["standard_error"] for row in self._rows)
        return Description(
            [*self.statements(), "", "The last model, which is the one that is kept:"],
            [*resolution_warnings(error, max_utility_drop), *self.warnings(max_utility_drop)],
            [self.section()],
            {"time": {"mean": means(self._rows), "snapshots": list(self._rows)}},
            " over time. The verdict is on the last model, with the edges until "
            f"{self._rows[-1]['until']}.",
        )

    def last_utility(self) -> UtilityFigures:
        return UtilityFigures(f"Its own utility needs later links. {self.mean_of('utility')}")

    def warnings(self, max_utility_drop: float) -> list[str]:
        ours, theirs = (means(self._rows)[side]["utility"] for side in ("fair", "degrees"))
        if ours is None or theirs is None or theirs - ours <= max_utility_drop / 100:
            return []
        return [
            "The product of degrees is more useful than this model on later links, by more than "
            f"the budget: {theirs:.1%} against {ours:.1%}."
        ]

    def mean_of(self, name: str) -> str:
        found = means(self._rows)
        sides = ", ".join(f"{side} {_percent(found[side][name])}" for side in self._sides)
        tested = sum(bool(row["pairs_scored"]) for row in self._rows)
        return f"Mean {self._titles[name]}, over {counted(tested, 'test')}: {sides}."

    def statements(self) -> list[str]:
        rows = self._rows
        by_degrees = means(self._rows)["degrees"]
        scored, unseen = (sum(row[n] for row in rows) for n in ("pairs_scored", "pairs_unseen"))
        lines = [
            self.mean_of("overlap_gain"),
            *(
                f"{self.mean_of(name)} The product of a pair's degrees reaches {_percent(value)}."
                for name, value in by_degrees.items()
                if name in self._titles and name in ON_LATER_LINKS
            ),
            *(self.mean_of(name) for name in ("reach", "ndcg") if name in self._titles),
            f"The tests set {counted(scored, 'later link')} against as many random pairs.",
        ]
        if unseen:
            lines[-1] += f" They leave out {unseen:,} with somebody who was new or long absent."
        kept = sum(not row["chosen_epoch"] for row in rows)
        if len(self._sides) > 1 and kept:
            lines.append(f"At {counted(kept, 'snapshot')}, nothing fairer fitted the budget.")
        return lines

    def section(self) -> Section:
        order = f" ({' → '.join(self._sides)})" if len(self._sides) > 1 else ""
        headings = [
            "Edges until",
            "People",
            "Linked pairs",
            "Pairs tested",
            *(t[0].upper() + t[1:] + order for t in self._titles.values()),
        ]
        table = [
            [row["until"], *(f"{row[name]:,}" for name in ("nodes", "edges", "pairs_scored"))]
            + [self._cell(row, name) for name in self._titles]
            for row in self._rows
        ]
        images = [plots.png(self.plot(name)) for name in self._titles]
        return Section("Over time", self.statements(), images, headings, table)

    def plot(self, name: str) -> Figure:
        figure = plots.new_figure(plots.PHONE_WIDTH, 2.6)
        axes = figure.subplots()
        times = np.array([row["last_time"] for row in self._rows])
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
        return _percent(None) if None in values else " → ".join(map(_percent, values))


def _percent(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1%}"
