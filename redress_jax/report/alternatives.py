"""A trained model beside the simplest things that a user could do instead."""

from collections.abc import Mapping

from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.audit_page import Section

Figures = Mapping[str, float]

MODELS = {
    "fair": "This model",
    "vanilla": "Vanilla",
    "smooth": "Vanilla, smoothed over peers",
    "averaging": "Averaging over peers",
    "logistic": "Logistic regression",
    "linear": "Linear regression",
    "boosting": "Gradient boosting",
    "degrees": "The product of degrees",
    "allocation": "Resource allocation",
    "untrained": "The untrained embedding",
}
TITLES = {
    "ndcg": "NDCG",
    "disagreement": "Peers' disagreement",
    "peer_gap_ratio": "Peer-gap ratio",
    "log_loss": "Calibrated log loss",
    "hits": "Hits@50",
    "partner_overlap": "Peers' partner overlap",
    "random_partner_overlap": "Random pairs' overlap",
}
# A smaller lead in fairness is not worth a warning.
CLEARLY_FAIRER = 0.01


def alternatives_section(rows: Mapping[str, Figures], measure: str) -> Section:
    titles = {"utility": UTILITIES[measure][0].upper() + UTILITIES[measure][1:]}
    titles |= {
        key: title for key, title in TITLES.items() if key in rows["fair"] and key != measure
    }
    table = [
        [MODELS[name], *(_cell(row, key, measure) for key in titles)] for name, row in rows.items()
    ]
    notes = ["On the test data. The alternatives' settings were chosen on validation data."]
    if "hits" in rows["fair"]:
        notes.append(
            "NDCG is of up to 512 people. Hits@50 is the share of held-out links that are among "
            "a person's 50 best-scored candidates. Overlap is the share of their ten best that two "
            "people have in common."
        )
    return Section("Beside the simple alternatives", notes, None, ["", *titles.values()], table)


def alternative_warnings(rows: Mapping[str, Figures], measure: str, budget: float) -> list[str]:
    """Of each alternative that is as useful and fairer, or more useful by more than the budget."""
    ours, found = rows["fair"], []
    key = next((name for name in ("disagreement", "peer_gap_ratio") if name in ours), "ndcg")
    sign = 1 if key == "ndcg" else -1

    def compared(title: str, theirs: Figures, key: str) -> str:
        return f"{title} {_cell(theirs, key, measure)} against {_cell(ours, key, measure)}"

    for name, theirs in rows.items():
        if name in ("fair", "vanilla"):
            continue
        lead = theirs["utility"] - ours["utility"]
        utility = compared(UTILITIES[measure], theirs, "utility")
        if key in theirs and lead >= 0 and sign * (theirs[key] - ours[key]) >= CLEARLY_FAIRER:
            fairness = compared(TITLES[key], theirs, key)
            found.append(f"{MODELS[name]} does better on the test data: {utility}. {fairness}.")
        elif lead > budget + 2 * theirs["standard_error"]:
            found.append(
                f"{MODELS[name]} is more useful than this model on the test data, by more than "
                f"the budget: {utility}."
            )
    return found


def _cell(row: Figures, key: str, measure: str) -> str:
    if key not in row:
        return ""
    if key == "utility":
        return write_utility(measure, row[key])
    return f"{row[key]:.3f}" if key in ("log_loss", "peer_gap_ratio") else f"{row[key]:.1%}"
