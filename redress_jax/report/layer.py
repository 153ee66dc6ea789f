"""The whole trade-off of a fair layer, beside what a user could do instead."""

from collections.abc import Mapping, Sequence
from typing import Any

from redress_jax.fit.utility import UTILITIES, write_utility
from redress_jax.report.alternatives import CLEARLY_FAIRER, MODELS
from redress_jax.report.audit_page import Section
from redress_jax.report.plots import png
from redress_jax.report.training import TradeOff

BUDGETS = (0.25, 0.5, 1.0, 2.0, 4.0)


def trade_off_section(trade_off: TradeOff, statements: Sequence[str]) -> Section:
    others, first = trade_off.others, trade_off.fit.checks[0]
    notes = [
        *statements,
        "All figures here are of the validation people, who are scored as newcomers and compared "
        "with each other. The table has the lowest peer-gap ratio at each cost, with no margin.",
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
            for points in (trade_off.fit.checks, others["averaging"])
        )
        remark = " (ruled out)" * ours.refused
        rows.append([f"{budget:g}", f"{-ours.fairness:.3f}{remark}", f"{-theirs.fairness:.3f}"])
    headings = [f"Points of {UTILITIES[trade_off.utility]}", "The layer", MODELS["averaging"]]
    return Section("The trade-off", notes, png(trade_off.plot()), headings, rows)


def trade_off_warnings(trade_off: TradeOff) -> list[str]:
    """Of each alternative that is as useful as the chosen layer, and clearly fairer."""
    chosen = trade_off.fit.chosen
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


def trade_off_summary(trade_off: TradeOff) -> Mapping[str, list[dict[str, float]]]:
    curves: dict[str, Any] = {
        "layer": trade_off.fit.checks,
        "chosen": [trade_off.fit.chosen],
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
