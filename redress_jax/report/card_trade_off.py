"""The trade-off of a layer or a scorecard, beside the simple alternatives."""

from collections.abc import Mapping, Sequence
from typing import Any

from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.alternatives import CLEARLY_FAIRER
from redress_jax.report.card_plots import trade_off_picture
from redress_jax.report.model_names import MODELS
from redress_jax.report.sections import Description, Section
from redress_jax.report.trade_off import Point, TradeOff, resolution_warnings
from redress_jax.report.training import gap_statement
from redress_jax.scorecard.fitting import Outcome
from redress_jax.scorecard.options import CardOptions

BUDGETS = (0.25, 0.5, 1.0, 2.0, 4.0)


def card_trade_off(
    outcome: Outcome,
    options: CardOptions,
    means: str,
    others: Mapping[str, Sequence[Point]] | None = None,
) -> TradeOff:
    """`means` is what the report calls the model."""
    budget = options.max_utility_drop
    measure = outcome.sample.measure
    return TradeOff(outcome.trace, budget, measure, "peer-gap ratio", others or {}, means)


def group_statement(outcome: Outcome, group_keyword: str) -> str:
    sample = outcome.sample
    if not sample.groups:
        return f"Gaps between groups were not checked: name them with `{group_keyword}`."
    decisions = sample.decisions(outcome.results[sample.validation])
    return gap_statement(sample.validation_gaps.gaps(decisions), "validation")


def describe_trade_off(
    trade_off: TradeOff,
    statements: list[str],
    sections: Sequence[Section],
    extras: Mapping[str, Any],
) -> Description:
    warnings = resolution_warnings(trade_off.trace.error, trade_off.max_utility_drop)
    return Description(
        statements,
        [*warnings, *_warnings(trade_off)],
        [*sections, _section(trade_off, statements)],
        {"trade_off": _summary(trade_off), **extras},
    )


def _section(trade_off: TradeOff, statements: Sequence[str]) -> Section:
    first = trade_off.trace.checks[0]
    notes = [
        *statements,
        "The table has the lowest peer-gap ratio at each cost, with no margin for noise. Averaging "
        "is held to the same shares but to no other bound, and would have to store people to serve "
        "newcomers.",
    ]
    for name, points in trade_off.others.items():
        if name != "averaging":
            notes.append(f"{MODELS[name]} has {_described(trade_off, points[0])}.")
    rows = []
    for budget in sorted({*BUDGETS, trade_off.max_utility_drop}):
        floor = first.utility - budget / 100
        ours = _fairest(trade_off.trace.checks, floor)
        theirs = _fairest([first, *trade_off.others["averaging"]], floor)
        remark = " (ruled out)" if ours.refused else ""
        rows.append([f"{budget:g}", f"{-ours.fairness:.3f}{remark}", f"{-theirs.fairness:.3f}"])
    cost = f"Points of {UTILITIES[trade_off.utility]}"
    headings = [cost, trade_off.means.capitalize(), MODELS["averaging"]]
    return Section("The trade-off", notes, trade_off_picture(trade_off), headings, rows)


def _warnings(trade_off: TradeOff) -> list[str]:
    """Of each alternative that is as useful as the chosen model, and clearly fairer."""
    chosen = trade_off.trace.chosen
    found = []
    for name, points in trade_off.others.items():
        best = _fairest([chosen, *points], chosen.utility)
        if best.fairness >= chosen.fairness + CLEARLY_FAIRER:
            found.append(
                f"{MODELS[name]} does better on validation data: it has "
                f"{_described(trade_off, best)}, against {_described(trade_off, chosen)}."
            )
    return found


def _summary(trade_off: TradeOff) -> Mapping[str, list[dict[str, float]]]:
    curves: dict[str, Any] = {
        trade_off.means.removeprefix("the "): trade_off.trace.checks,
        "chosen": [trade_off.trace.chosen],
        **trade_off.others,
    }
    return {
        name: [{"utility": point.utility, "peer_gap_ratio": -point.fairness} for point in points]
        for name, points in curves.items()
    }


def _fairest(points: Sequence[Any], floor: float) -> Any:
    return max((point for point in points if point.utility >= floor), key=lambda p: p.fairness)


def _described(trade_off: TradeOff, point: Any) -> str:
    utility = f"{UTILITIES[trade_off.utility]} {write_utility(trade_off.utility, point.utility)}"
    return f"{utility} at a peer-gap ratio of {-point.fairness:.3f}"
