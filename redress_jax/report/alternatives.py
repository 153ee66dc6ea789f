"""A trained model beside the simplest things that a user could do instead."""

from collections.abc import Mapping

from redress_jax.metrics.utility import UTILITIES, write_utility
from redress_jax.report.model_names import MODELS
from redress_jax.report.sections import Section

Figures = Mapping[str, float]

TITLES = {
    "disagreement": "Peers' disagreement",
    "disagreement_ratio": "Disagreement ratio",
    "peer_gap_ratio": "Peer-gap ratio",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Calibrated log loss",
    "hits": "Hits@50",
    "top_hits": "Hits@10",
    "overlap_gain": "Overlap gain",
    "reach": "Offered",
    "effective_reach": "Offered in effect",
    "ndcg": "NDCG",
}
LEADS = {"disagreement_ratio": -1, "peer_gap_ratio": -1, "overlap_gain": 1}  # and the fairer side
# A smaller lead in fairness is not worth a warning.
CLEARLY_FAIRER = 0.01


def alternatives_section(rows: Mapping[str, Figures], measure: str) -> Section:
    titles = {"utility": UTILITIES[measure][0].upper() + UTILITIES[measure][1:]}
    titles |= {
        key: title
        for key, title in TITLES.items()
        if key in rows["fair"] and key != measure.replace("-", "_")
    }
    table = [
        [MODELS[name], *(_cell(row, key, measure) for key in titles)] for name, row in rows.items()
    ]
    notes = ["On the test data. The alternatives' settings were chosen on validation data."]
    if "hits" in rows["fair"]:
        notes.append(
            "Hits@50 is the share of held-out links that are among a person's 50 best-scored "
            "candidates. Overlap gain is the share of their ten best that peers have in common, "
            "less that of random pairs. Offered is the share of candidates who are among "
            "anybody's ten. In effect, it is the share who would spread the offers as widely if "
            "each had as many."
        )
    return Section("Beside the simple alternatives", notes, None, ["", *titles.values()], table)


def offer_statements(rows: Mapping[str, Figures]) -> list[str]:
    """What fairer recommendations cost: hits, and perhaps the variety of people offered."""
    if "hits" not in rows["fair"]:
        return []
    old = rows["vanilla"]
    new = rows["fair"]
    return [
        f"On held-out links, Hits@50 went from {old['hits']:.1%} to {new['hits']:.1%}, where "
        f"the product of degrees has {rows['degrees']['hits']:.1%}. The share of candidates who "
        f"are among anybody's ten best went from {old['reach']:.1%} to {new['reach']:.1%}."
    ]


def alternative_warnings(rows: Mapping[str, Figures], measure: str, budget: float) -> list[str]:
    """Of each alternative that is as useful and fairer, or more useful by more than the budget."""
    ours = rows["fair"]
    found = []
    key = next((name for name in LEADS if name in ours), "")

    def compared(title: str, theirs: Figures, key: str) -> str:
        return f"{title} {_cell(theirs, key, measure)} against {_cell(ours, key, measure)}"

    for name, theirs in rows.items():
        if name in ("fair", "vanilla"):
            continue
        lead = theirs["utility"] - ours["utility"]
        utility = compared(UTILITIES[measure], theirs, "utility")
        is_as_useful = lead >= 0 and theirs.get("hits", 0) >= ours.get("hits", 0)
        if key and is_as_useful and LEADS[key] * (theirs[key] - ours[key]) >= CLEARLY_FAIRER:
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
    return f"{row[key]:.3f}" if key.endswith(("loss", "ratio")) else f"{row[key]:.1%}"
