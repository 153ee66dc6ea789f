"""The checkpoints of a fit under a budget, and the one that was kept: in words and as a plot."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from redress_jax.metrics.trace import Check, Trace
from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report import plots
from redress_jax.report.model_names import MODELS


class Point(NamedTuple):
    utility: float
    fairness: float


class TradeOff(NamedTuple):
    trace: Trace
    max_utility_drop: float
    utility: str
    fairness: str  # its name
    others: Mapping[str, Sequence[Point]] = {}  # the alternatives, on the same data
    means: str = "fair training"
    bounds: str = "did worse by another measure"  # why a checkpoint may have been ruled out

    @property
    def is_ratio(self) -> bool:
        """Whether the fit judged by minus a ratio. People are shown the ratio itself."""
        return "ratio" in self.fairness

    @property
    def never_got_fairer(self) -> bool:
        """Whether no checkpoint beat vanilla's fairness, whatever utility it had lost."""
        vanilla, *others = self.trace.checks
        return bool(others) and all(check.fairness <= vanilla.fairness for check in others)

    def statement(self) -> str:
        vanilla = self.trace.checks[0]
        chosen = self.trace.chosen
        if self.never_got_fairer:
            return (
                f"On validation data, {self.means} never improved the {self.fairness} from "
                f"{self._fairness_of(vanilla)}, within the budget or beyond it. So the vanilla "
                "model is kept."
            )

        budget = f"{self.max_utility_drop:g}-point budget"
        floor = vanilla.utility - self.max_utility_drop / 100
        refused = [check for check in self.trace.checks if check.refused and check.utility >= floor]
        passed_over = ""
        if any(check.fairness > chosen.fairness for check in refused):
            passed_over = f" Others were ruled out, because they {self.bounds}."
        if not chosen.epoch:
            advice = passed_over or " A larger `max_utility_drop` may find one."
            return f"Nothing fairer fits the {budget}, so the vanilla model is kept.{advice}"

        had = write_utility(self.utility, vanilla.utility)
        has = write_utility(self.utility, chosen.utility)
        return (
            f"On validation data, {self.means} took the {self.fairness} from "
            f"{self._fairness_of(vanilla)} to {self._fairness_of(chosen)}, and "
            f"{UTILITIES[self.utility]} from {had} to {has}. That "
            f"was the fairest model within the {budget}, less a margin for noise.{passed_over}"
        )

    def _fairness_of(self, check: Check) -> str:
        return f"{-check.fairness:.3f}" if self.is_ratio else f"{check.fairness:.1%}"

    def plot(self) -> Any:
        checks = self.trace.checks
        chosen = checks.index(self.trace.chosen)
        is_loss = self.utility == "log-loss"
        units = np.array([-1 if is_loss else 100, -1 if self.is_ratio else 100])
        useful, fair = (units * [(check.utility, check.fairness) for check in checks]).T
        figure = plots.new_figure(plots.PHONE_WIDTH, 4.2)
        axes = figure.subplots()
        floor = useful[0] - units[0] * self.max_utility_drop / 100
        axes.scatter(fair[1:], useful[1:], s=16, color=plots.BLUE, alpha=0.45, label="checkpoints")
        refused = [place for place, check in enumerate(checks) if check.refused]
        if refused:
            axes.scatter(fair[refused], useful[refused], marker="x", color="k", label="ruled out")
        for (name, points), marker in zip(self.others.items(), ".^D", strict=False):
            style = {"marker": marker, "color": "k", "lw": 0.8, "ms": 4}
            axes.plot(*(units * points).T[::-1], label=MODELS[name].lower(), **style)  # type: ignore[arg-type]
        axes.axhline(floor, color=plots.GREY, ls="--", label="floor of the budget")
        axes.scatter(fair[0], useful[0], s=70, marker="s", color=plots.GREY, label="vanilla")
        axes.scatter(
            fair[chosen], useful[chosen], s=190, marker="*", color=plots.ORANGE, label="chosen"
        )
        sense = " (lower is fairer)" if self.is_ratio else ", % (higher is fairer)"
        utility = UTILITIES[self.utility] + ("" if is_loss else ", %")
        axes.set(xlabel=self.fairness + sense, ylabel=utility, title="On validation data")
        figure.legend(frameon=False, loc="outside lower center", ncols=2)
        plots.style_axes(axes)
        return figure


def resolution_warnings(error: float, max_utility_drop: float) -> list[str]:
    text = (
        f"The validation set is too small to resolve a {max_utility_drop:g}-point budget. It "
        f"measures a change in utility with a standard error of {100 * error:.1f} points."
    )
    return [text] if 100 * error > max_utility_drop else []
