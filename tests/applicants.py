"""Made-up applicants, and a model that docks the west. One size, so that searches compile once."""

import numpy as np
import pandas as pd
from scipy.special import expit

import redress_jax as rj
from generated_people import SIZE

_random = np.random.default_rng(7)
APPLICANTS = pd.DataFrame(
    {
        "person": [f"p{number}" for number in _random.permutation(SIZE)],
        "income": _random.normal(40_000, 9_000, SIZE).round(),
        "debt": _random.gamma(2, 3, SIZE).round(2),
        "tenure": _random.integers(0, 25, SIZE),
        "region": _random.choice(["east", "west"], SIZE),
    }
)
MERIT = ((APPLICANTS.income - 40_000) / 7_000 - (APPLICANTS.debt - 6) / 5).to_numpy()
APPLICANTS["repaid"] = (_random.random(SIZE) < expit(MERIT)).astype(int)
IS_WEST = (APPLICANTS.region == "west").to_numpy()
DOCKED = expit(MERIT + 0.6 - 1.2 * IS_WEST)
ROLES = {"id": "person", "label": "repaid", "group": "region", "favourable": "high"}


def audited(outputs=DOCKED, people=APPLICANTS, **keywords):
    return rj.audit(outputs, people, **ROLES | keywords).summary


def accused(summary):
    return [group["name"] for group in summary["groups"] if group["disadvantaged"]]


def findings_of(summary):
    """What two audits of the same decisions must share, however the files were written."""
    rates = {group["name"]: round(group["favourable_rate"], 9) for group in summary["groups"]}
    figures = summary["peer_gap_ratio"], summary["disagreement"], summary["utility"]["auc"]
    return summary["findings"], accused(summary), rates, np.round(figures, 5).tolist()
