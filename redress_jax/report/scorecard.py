"""A scorecard as a model, in words: why it was chosen, and how many decisions it certifies."""

from collections.abc import Mapping, Sequence
from typing import Any

from redress_jax.common.keywords import spell
from redress_jax.metrics.trace import Trace
from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.card_trade_off import card_trade_off, group_statement
from redress_jax.report.sections import Section
from redress_jax.scorecard.certificates import CertifiedShares
from redress_jax.scorecard.fitting import Outcome
from redress_jax.scorecard.options import CardOptions


def choice_statement(of_card: Trace, of_layer: Trace, measure: str) -> str:
    card, layer = (
        f"{UTILITIES[measure]} {write_utility(measure, trace.chosen.utility)} at a peer-gap ratio "
        f"of {-trace.chosen.fairness:.3f}"
        for trace in (of_card, of_layer)
    )
    return spell(
        "Chose a scorecard, because it is within the budget of boosting and at least as fair as "
        f"boosting under a layer. On validation data it has {card}, against {layer}. The vanilla "
        "model below is boosting. To keep that, pass `backbone='boosting'`."
    )


def card_statements(
    outcome: Outcome, options: CardOptions, group_keyword: str, *, is_wanted: bool = True
) -> list[str]:
    """`is_wanted` is whether a term of fairness was."""
    if not is_wanted:
        return ["Trained for utility alone."]
    chosen = card_trade_off(outcome, options, "the scorecard").statement()
    return [spell(chosen), spell(group_statement(outcome, group_keyword))]


def certified_statements(shares: Mapping[str, CertifiedShares]) -> list[str]:
    """Of the last people in `shares`. It is empty if the card makes no decision."""
    if not shares:
        return [spell("No decision is certified, because none is made: pass a `threshold`.")]
    name, share = list(shares.items())[-1]
    return [
        f"For {share.kept:.1%} of the {name} people, no difference within the tolerance can change "
        f"the decision. With no term of fairness, the scorecard certifies {share.plain:.1%}."
    ]


def certified_summary(
    tolerance: Mapping[str, float | str], shares: Mapping[str, CertifiedShares]
) -> dict[str, Any]:
    certified = {name: each.kept for name, each in shares.items()}
    return {"tolerance": tolerance, "certified": certified or None}


def certificates_section(
    tolerance: Mapping[str, float | str], statements: Sequence[str]
) -> Section:
    note = (
        "A decision is certified if it stays the same for all values within these distances of the "
        "person's own, in all columns at once. The columns that are not listed get no points."
    )
    rows = [[name, _tolerance_text(amount)] for name, amount in tolerance.items()]
    headings = ["Column", "Tolerance"]
    return Section("Certificates", [*statements, note], None, headings, rows, is_leading=True)


def _tolerance_text(amount: float | str) -> str:
    if isinstance(amount, str):
        return amount
    return f"± {amount:.4g}" if amount else "none"
