"""The checkpoints of a fit under a budget, and the one that was kept: in words and as a plot."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
        vanilla, *later = checks
        refused = [check for check in checks if check.refused]
        floor = vanilla.utility - self.max_utility_drop / 100
        figure = plots.new_figure(plots.PHONE_WIDTH, 4.2)
        axes = figure.subplots()

        def scatter(points: Sequence[Check], label: str, **style: Any) -> None:
            across, up = self._coordinates(points)
            axes.scatter(across, up, label=label, **style)

        scatter(later, "checkpoints", s=16, color=plots.BLUE, alpha=0.45)
        if refused:
            scatter(refused, "ruled out", marker="x", color="k")
        for name, marker in zip(self.others, ".^D", strict=False):
            across, up = self._coordinates(self.others[name])
            label = MODELS[name].lower()
            axes.plot(across, up, label=label, marker=marker, color="k", lw=0.8, ms=4)
        shown_floor = self._utility_unit * floor
        axes.axhline(shown_floor, color=plots.GREY, ls="--", label="floor of the budget")
        scatter([vanilla], "vanilla", s=70, marker="s", color=plots.GREY)
        scatter([self.trace.chosen], "chosen", s=190, marker="*", color=plots.ORANGE)

        sense = " (lower is fairer)" if self.is_ratio else ", % (higher is fairer)"
        utility = UTILITIES[self.utility]
        if self.utility != "log-loss":
            utility += ", %"
        axes.set(xlabel=self.fairness + sense, ylabel=utility, title="On validation data")
        figure.legend(frameon=False, loc="outside lower center", ncols=2)
        plots.style_axes(axes)
        return figure

    @property
    def _utility_unit(self) -> int:
        """A fit judges by minus the log loss. Other utilities are shown in percent."""
        return -1 if self.utility == "log-loss" else 100

    def _coordinates(self, points: Sequence[Check | Point]) -> tuple[list[float], list[float]]:
        fairness_unit = -1 if self.is_ratio else 100
        across = [fairness_unit * point.fairness for point in points]
        up = [self._utility_unit * point.utility for point in points]
        return across, up


def resolution_warnings(error: float, max_utility_drop: float) -> list[str]:
    points = 100 * error
    if not points > max_utility_drop:
        return []
    return [
        f"The validation set is too small to resolve a {max_utility_drop:g}-point budget. It "
        f"measures a change in utility with a standard error of {points:.1f} points."
    ]
