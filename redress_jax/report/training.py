"""What a fit under a budget chose, in words and as a plot."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from redress_jax.auditing.groups import MIN_GROUP_SIZE
from redress_jax.keywords import spell
from redress_jax.metrics.utility import UTILITIES, UtilityFigures, write_utility
from redress_jax.models.model import Decision
from redress_jax.report import plots
from redress_jax.report.alternatives import (
    MODELS,
    alternative_warnings,
    alternatives_section,
    offer_statements,
)
from redress_jax.report.audit_page import Description, Section
from redress_jax.training.group_gaps import Gap
from redress_jax.training.loop import Trace
from redress_jax.training.tasks.links import LinkPrediction

STORES_PEOPLE = (
    "Warning: a `peer` classifier stores everybody's features, or under Jaccard their links, with "
    "their scores. Guard the model as you guard the data."
)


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

    @property
    def is_ratio(self) -> bool:
        """Whether the fit judged by minus a ratio. People are shown the ratio itself."""
        return "ratio" in self.fairness

    def statement(self) -> str:
        vanilla, chosen = self.trace.checks[0], self.trace.chosen
        budget = f"{self.max_utility_drop:g}-point budget"
        floor = vanilla.utility - self.max_utility_drop / 100
        refused = [check for check in self.trace.checks if check.refused and check.utility >= floor]
        passed_over = ""
        if any(check.fairness > chosen.fairness for check in refused):
            passed_over = " Others were ruled out, because they did worse by another measure."
        if not chosen.epoch:
            advice = passed_over or " A larger `max_utility_drop` may find one."
            return f"Nothing fairer fits the {budget}, so the vanilla model is kept.{advice}"
        old, new = (
            f"{-check.fairness:.3f}" if self.is_ratio else f"{check.fairness:.1%}"
            for check in (vanilla, chosen)
        )
        had, has = (write_utility(self.utility, check.utility) for check in (vanilla, chosen))
        return (
            f"On validation data, {self.means} took the {self.fairness} from {old} to {new}, and "
            f"{UTILITIES[self.utility]} from {had} to {has}. That "
            f"was the fairest model within the {budget}, less a margin for noise.{passed_over}"
        )

    def plot(self) -> Any:
        checks, chosen = self.trace.checks, self.trace.checks.index(self.trace.chosen)
        is_loss = self.utility == "log-loss"
        units = np.array([-1 if is_loss else 100, -1 if self.is_ratio else 100])
        useful, fair = (units * [(check.utility, check.fairness) for check in checks]).T
        figure = plots.new_figure(6.4, 4)
        axes, floor = figure.subplots(), useful[0] - units[0] * self.max_utility_drop / 100
        axes.scatter(fair[1:], useful[1:], s=16, color=plots.BLUE, alpha=0.45, label="checkpoints")
        if refused := [place for place, check in enumerate(checks) if check.refused]:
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
        figure.legend(frameon=False, loc="outside lower center", ncols=3)
        plots.style_axes(axes)
        return figure


def describe_network(
    trade_off: TradeOff,
    *,
    tested_on: str,
    vanilla_epochs: int | None,
    whole: Sequence[float],
    decisions: list[str],
    compared: Mapping[str, Mapping[str, float]] | None,
) -> Description:
    """`vanilla_epochs` is given if there was no fairness term.

    After training on batches, `whole` has both models' utility on all validation people.
    """
    budget, measure = trade_off.max_utility_drop, trade_off.utility
    warnings, sections = resolution_warnings(trade_off.trace.error, budget), []
    if vanilla_epochs is not None:
        statements = [f"Trained for utility alone, and kept epoch {vanilla_epochs}.", *decisions]
    else:
        if whole:
            trade_off = trade_off._replace(fairness=f"{trade_off.fairness} within a sample")
        statements = [spell(trade_off.statement())]
        if whole:
            had, has = (write_utility(measure, each) for each in whole)
            statements.append(
                f"On all validation people, with all their neighbours, {UTILITIES[measure]} went "
                f"from {had} to {has}."
            )
        if whole and (lost := 100 * (whole[0] - whole[1])) > budget + 1e-9:
            warnings.append(
                f"The budget held on a sample, but all validation people lose {lost:.2f} points. "
                "Train again with a smaller `max_utility_drop`."
            )
        statements += [*decisions, *(offer_statements(compared) if compared else [])]
        sections.append(Section("What training chose", statements, plots.png(trade_off.plot())))
    if compared is not None:
        warnings += alternative_warnings(compared, measure, budget / 100)
        sections.append(alternatives_section(compared, measure))
    extras = {"alternatives": compared}
    return Description(statements, warnings, sections, extras, f" and tested on {tested_on}")


def describe_boosting(layer: Description, vanilla_rounds: int | None) -> Description:
    """`vanilla_rounds` is given if no fair layer was asked for."""
    if vanilla_rounds is not None:
        statement = f"Trained for utility alone, and kept {vanilla_rounds} rounds of trees."
        layer = Description([statement], [], [], layer.extras)
    extras = {"alternatives": None, **layer.extras}
    return layer._replace(extras=extras, ending=" and tested on the test people")


def large_graph_notice(people: int, in_batches: bool) -> str:
    if in_batches:
        return (
            f"There are more than {people:,} people, so training runs on batches, and chooses its "
            "model on a sample of the validation people. Peers are searched exactly, among "
            "everybody."
        )
    return (
        f"There are more than {people:,} people, so each step measures fairness on random anchors: "
        "a batch of people, each compared with everybody."
    )


def link_utility(task: LinkPrediction, embeddings: np.ndarray) -> UtilityFigures:
    return UtilityFigures(
        f"On {len(task.edges['test']):,} held-out edges and as many unlinked pairs.",
        {task.measure: task.utility(embeddings, "test").value},
        {} if task.measure == "hits" else {task.measure: 0.5},
    )


def trace_frame(trace: Trace) -> pd.DataFrame:
    return pd.DataFrame(trace.checks).assign(chosen=[each is trace.chosen for each in trace.checks])


def decision_statements(decision: Decision | None, top_share: float | None) -> list[str]:
    if decision is None or top_share is None:
        return []
    return [
        f"The top {100 * top_share:g}% of the validation people begins at a score of "
        f"{decision.threshold:.4g}. That threshold is stored, and decides for everybody."
    ]


def gap_statement(gaps: Sequence[Gap], part: str) -> str:
    if not gaps:
        return f"No two groups have {MIN_GROUP_SIZE} {part} people each, so no gap was measured."
    changes = [
        f"in {gap.rate} rates by {gap.column!r} went from {gap.before:.1f} to {gap.after:.1f}"
        for gap in gaps
    ]
    return f"On {part} data, the gap {' points, and that '.join(changes)} points."


def resolution_warnings(error: float, max_utility_drop: float) -> list[str]:
    text = (
        f"The validation set is too small to resolve a {max_utility_drop:g}-point budget. It "
        f"measures a change in utility with a standard error of {100 * error:.1f} points."
    )
    return [text] if 100 * error > max_utility_drop else []
