"""What a fit under a budget chose, as the parts of a training report."""

from collections.abc import Mapping, Sequence

import pandas as pd

from redress_jax.common.keywords import spell
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE, Gap
from redress_jax.metrics.trace import Trace
from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report import plots
from redress_jax.report.alternatives import (
    alternative_warnings,
    alternatives_section,
    offer_statements,
)
from redress_jax.report.sections import Description, Section
from redress_jax.report.trade_off import TradeOff, resolution_warnings

STORES_PEOPLE = (
    "Warning: a `peer` classifier stores everybody's features, or under Jaccard their links, with "
    "their scores. Guard the model as you guard the data."
)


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
    budget = trade_off.max_utility_drop
    measure = trade_off.utility
    warnings = resolution_warnings(trade_off.trace.error, budget)
    sections = []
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
        lost = 100 * (whole[0] - whole[1]) if whole else 0.0
        if lost > budget + 1e-9:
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


def trace_frame(trace: Trace) -> pd.DataFrame:
    return pd.DataFrame(trace.checks).assign(chosen=[each is trace.chosen for each in trace.checks])


def decision_statements(threshold: float | None, top_share: float | None) -> list[str]:
    if threshold is None or top_share is None:
        return []
    return [
        f"The top {100 * top_share:g}% of the validation people begins at a score of "
        f"{threshold:.4g}. That threshold is stored, and decides for everybody."
    ]


def gap_statement(gaps: Sequence[Gap], part: str) -> str:
    if not gaps:
        return f"No two groups have {MIN_GROUP_SIZE} {part} people each, so no gap was measured."
    changes = [
        f"in {gap.rate} rates by {gap.column!r} went from {gap.before:.1f} to {gap.after:.1f}"
        for gap in gaps
    ]
    return f"On {part} data, the gap {' points, and that '.join(changes)} points."
