"""A scorecard as a model, in words: why it was chosen, and how many decisions it certifies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from redress_jax.keywords import spell
from redress_jax.metrics.trace import Trace
from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.models.card_model import ANY, CardModel
from redress_jax.report.card_trade_off import card_trade_off, group_statement
from redress_jax.report.sections import Section
from redress_jax.scorecard.fitting import Outcome
from redress_jax.scorecard.options import CardOptions


class Certified(NamedTuple):
    """The shares of some people whose decisions are certified."""

    plain: float  # by the card with no term of fairness
    kept: float

    @staticmethod
    def of(plain: CardModel, kept: CardModel, values: np.ndarray) -> "Certified":
        shares = (float(model.certify(values).is_certified.mean()) for model in (plain, kept))
        return Certified(*shares)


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


def certified_statements(card: CardModel, shares: Mapping[str, Certified]) -> list[str]:
    """`shares` are by the name of the people whom they are of."""
    if not card.decides:
        return [spell("No decision is certified, because none is made: pass a `threshold`.")]
    return [
        f"For {each.kept:.1%} of the {name} people, no difference within the tolerance can change "
        f"the decision. With no term of fairness, the scorecard certifies {each.plain:.1%}."
        for name, each in list(shares.items())[-1:]
    ]


def certified_summary(card: CardModel, shares: Mapping[str, Certified]) -> dict[str, Any]:
    certified = {name: each.kept for name, each in shares.items()} if card.decides else None
    return {"tolerance": card.named_tolerance, "certified": certified}


def certificates_section(card: CardModel, statements: Sequence[str]) -> Section:
    note = (
        "A decision is certified if it stays the same for all values within these distances of the "
        "person's own, in all columns at once. The columns that are not listed get no points."
    )
    rows = [
        [name, ANY if amount == ANY else f"± {amount:.4g}" if amount else "none"]
        for name, amount in card.named_tolerance.items()
    ]
    headings = ["Column", "Tolerance"]
    return Section("Certificates", [*statements, note], None, headings, rows, is_leading=True)
