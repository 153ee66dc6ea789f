"""The scorecard as a model, on the newcomers of the layer's study.

The case "certificates" has its certified share on Adult. The others trace its peer-gap ratio
against its utility, to set it beside boosting under the layer.
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import r2_score, roc_auc_score

import redress_jax as rj
from redress_jax.metrics.gaps import peer_gap_ratio
from redress_jax.peers.search import Sampling, find_peers
from redress_jax.scorecard.certificates import DEFAULT_DEVIATIONS
from studies import layer
from studies.records import Record, Records, markdown, mean_of, percent

CASES = ("certificates", *layer.CASES)
CERTIFIED_CALLS: dict[str, dict[str, Any]] = {
    "The scorecard, with a budget of 0": {"max_utility_drop": 0},
    "The scorecard, by default (1 point of AUC)": {},
    "The scorecard, 0.5 points of accuracy": {"max_utility_drop": 0.5, "utility": "accuracy"},
    "The scorecard, 1.25 points of accuracy": {"max_utility_drop": 1.25, "utility": "accuracy"},
}
BUDGETS = (0, 0.5, 1, 2, 4)  # in points; their results trace the trade-off on newcomers
# A monotone column cannot give a code points of its own. The fit warns of this one.
MISSING = {"bail": "PRIORS=-9"}
FIGURES = {"accuracy": "Accuracy, %", "certified": "Certified, %", "auc": "AUC, %"}
RIVAL = "the layer, with no group named"


def measure(data: Path, case: str, seed: int) -> Record:
    return certificates(data, seed) if case == "certificates" else trade_off(data, case, seed)


def certificates(folder: Path, seed: int) -> Record:
    """On Adult without sex and race, with every number free by 0.3 standard deviations."""
    table, labels, _ = layer.DATA["adult"].read(folder)
    table = table.drop(columns="race")
    new, old = layer.newcomers_and_known(len(table), seed)
    found = {}
    for name, keywords in CERTIFIED_CALLS.items():
        model = rj.ScorecardClassifier(**keywords).fit(table.iloc[old], labels[old])
        told = model.explain(table.iloc[new])
        found[name] = _figures(labels[new], told.score.to_numpy(), told.certified.to_numpy())

    numbers = table.select_dtypes("number")
    standard = (numbers - numbers.iloc[old].mean()) / numbers.iloc[old].std(ddof=0)
    flags = pd.get_dummies(table.drop(columns=numbers.columns), dtype=float)
    for name, used in {
        "Logistic regression": standard,
        "The same on categories": standard[[]],
    }.items():
        rows = used.join(flags).to_numpy()
        linear = LogisticRegressionCV(Cs=5, cv=3, scoring="neg_log_loss", max_iter=500)
        linear.fit(rows[old], labels[old])
        # A linear model's range over the box is exact too.
        reach = DEFAULT_DEVIATIONS * np.abs(linear.coef_[0, : used.shape[1]]).sum()
        is_certified = np.abs(linear.decision_function(rows[new])) > reach
        found[name] = _figures(labels[new], linear.predict_proba(rows[new])[:, 1], is_certified)

    boosting = HistGradientBoostingClassifier(random_state=seed).fit(table.iloc[old], labels[old])
    found["Boosting"] = _figures(labels[new], boosting.predict_proba(table.iloc[new])[:, 1])
    return {"models": found}


def _figures(
    labels: np.ndarray, scores: np.ndarray, is_certified: np.ndarray | None = None
) -> dict[str, float]:
    found = {"accuracy": np.mean((scores > 0.5) == labels), "auc": roc_auc_score(labels, scores)}
    if is_certified is not None:
        found["certified"] = is_certified.mean()
    return {name: float(value) for name, value in found.items()}


def trade_off(folder: Path, name: str, seed: int) -> Record:
    """The newcomers' utility and peer-gap ratio under each budget."""
    data = layer.DATA[name]
    table, labels, _ = data.read(folder)
    new, old = layer.newcomers_and_known(len(table), seed)
    known = table.iloc[old].reset_index(drop=True)
    newcomers = table.iloc[new].reset_index(drop=True)
    peers = find_peers(rj.distance_oracle(newcomers), Sampling(10, len(new)))
    points = []
    for budget in BUDGETS:
        if data.task == "regression":
            keywords: dict[str, Any] = {"backbone": "scorecard", "max_utility_drop": budget}
            trained = rj.train(known, label=labels[old], task=data.task, **keywords)
            scores = rj.predict(trained, newcomers).prediction.to_numpy()
            utility = r2_score(labels[new], scores)
        else:
            model = rj.ScorecardClassifier(budget, missing=MISSING.get(name)).fit(
                known, labels[old]
            )
            scores = model.predict_proba(newcomers)[:, 1]
            utility = roc_auc_score(labels[new], scores)
        ratio = peer_gap_ratio(peers, scores)
        points.append({"budget": budget, "utility": float(utility), "peer_gap_ratio": ratio})
    return {"points": points}


def ratio_at(utility: float, runs: list[Record]) -> float | None:
    """The lowest that the runs' mean trade-off reaches at this utility; None if it never has it."""
    points = [[(p["utility"], p["peer_gap_ratio"]) for p in run["points"]] for run in runs]
    means = np.mean(points, axis=0)
    reached = [ratio for own, ratio in means if own >= utility]
    for (high, high_ratio), (low, low_ratio) in pairwise(means):
        if high >= utility > low:
            reached.append(np.interp(utility, [low, high], [low_ratio, high_ratio]))
    return float(min(reached)) if reached else None


def table(records: Records) -> str:
    runs = records.get("certificates", [])
    rows = []
    for model, first in runs[0]["models"].items() if runs else ():
        figures = [percent(runs, "models", model, key) if key in first else "" for key in FIGURES]
        rows.append([model, *figures])
    return markdown(["Model", *FIGURES.values()], rows)


def beside_layer(records: Records, of_layer: Records) -> str:
    """Its peer-gap ratio at the utility of boosting under the layer."""
    rows = []
    for case, layered in of_layer.items():
        if case in records:
            ratio = ratio_at(mean_of(layered, RIVAL, "utility"), records[case])
            ours = "not reached" if ratio is None else f"{ratio:.3f}"
            theirs = f"{mean_of(layered, RIVAL, 'peer_gap_ratio'):.3f}"
            rows.append([case, percent(layered, RIVAL, "utility"), theirs, ours])
    return markdown(["Data", "AUC or R², %", "Boosting under the layer", "The scorecard"], rows)
