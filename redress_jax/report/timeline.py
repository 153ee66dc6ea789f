"""Utility and fairness over the snapshots, in words, a table and a plot."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from redress_jax.report import plots
from redress_jax.report.audit_page import Section

Row = Mapping[str, Any]
SIDES = {"vanilla": plots.GREY, "fair": plots.BLUE}


def means(rows: Sequence[Row]) -> dict[str, dict[str, float | None]]:
    """Each model's figures, averaged over the snapshots that had a next one to be tested on."""
    tested = [row for row in rows if row["pairs_scored"]]

    def mean(side: str, name: str) -> float | None:
        values = [row[side][name] for row in tested if row[side][name] is not None]
        return statistics.mean(values) if values else None

    return {
        side: {name: mean(side, name) for name in rows[0][side]} for side in (*SIDES, "degrees")
    }


class Timeline:
    def __init__(
        self, rows: Sequence[Row], utility: str, k: int, tick: float | None, is_vanilla: bool
    ) -> None:
        self._rows, self._tick = rows, tick
        self._sides = ["vanilla"] if is_vanilla else list(SIDES)
        name = plots.UTILITY_NAMES[utility]
        self._titles = {"utility": f"{name} on the next snapshot", "ndcg": f"NDCG@{k}"}

    def statements(self) -> list[str]:
        rows, found = self._rows, means(self._rows)
        tested = sum(bool(row["pairs_scored"]) for row in rows)
        lines = [
            f"Mean {title} over {tested} snapshot(s): "
            + ", ".join(f"{side} {_percent(found[side][name])}" for side in self._sides)
            + "."
            for name, title in self._titles.items()
        ]
        by_degrees = _percent(found["degrees"]["utility"])
        lines[0] += f" Scoring a pair by the product of its degrees reaches {by_degrees}."
        scored, unseen = (sum(row[n] for row in rows) for n in ("pairs_scored", "pairs_unseen"))
        lines.append(
            f"Each of {scored:,} later links was scored against a random pair. {unseen:,} more "
            "could not be scored: they involve somebody who was new, or back after a long absence."
        )
        if len(self._sides) > 1 and (kept := sum(not row["fair_epochs"] for row in rows)):
            lines.append(f"At {kept} snapshot(s) nothing fairer than vanilla fitted the budget.")
        return lines

    def section(self) -> Section:
        order = f" ({' → '.join(self._sides)})" * (len(self._sides) > 1)
        headings = ["Edges until", "People", "Links", *(t + order for t in self._titles.values())]
        table = [
            [row["until"], f"{row['nodes']:,}", f"{row['edges']:,}"]
            + [self._cell(row, name) for name in self._titles]
            for row in self._rows
        ]
        return Section("Over time", self.statements(), plots.png(self.plot()), headings, table)

    def plot(self) -> Figure:
        figure = Figure((7.2, 5.2), layout="constrained")
        times = np.array([row["time"] for row in self._rows])
        if self._tick is not None:
            times = (times * self._tick).astype("datetime64[s]")
        panels = figure.subplots(2, sharex=True)
        for axes, (name, title) in zip(panels, self._titles.items(), strict=True):
            for side in self._sides:
                values = np.array([row[side][name] for row in self._rows], float)
                axes.plot(times, 100 * values, "o-", color=SIDES[side], label=side, markersize=4)
            axes.set_title(f"{title}, %", loc="left", fontsize="medium")
            plots.tidy(axes)
        if self._tick is not None:
            panels[1].xaxis.set_major_locator(locator := AutoDateLocator())
            panels[1].xaxis.set_major_formatter(ConciseDateFormatter(locator))
        panels[1].set_xlabel("the last edge that the model saw")
        figure.legend(handles=panels[0].lines, frameon=False, loc="outside upper right", ncols=2)
        return figure

    def _cell(self, row: Row, name: str) -> str:
        values = [row[side][name] for side in self._sides]
        return _percent(None) if None in values else " → ".join(map(_percent, values))


def _percent(value: float | None) -> str:
    return "not measured" if value is None else f"{value:.1%}"
