"""The fair layer, on newcomers who were in no table while it was fitted.

Each seed holds out a random fifth of the people, who are then compared among themselves.
For GLIF, install the `benchmark` extra and `pip install --no-deps inFairness`.
"""

import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score

import redress_jax as rj
from redress_jax.metrics.gaps import disagreement, peer_gap_ratio
from redress_jax.metrics.group_gaps import MIN_GROUP_SIZE
from redress_jax.peers.search import Peers, Sampling, find_peers
from studies import layer_rivals as rivals
from studies.records import Record, Records, data_file, markdown

ADULT_COLUMNS = (
    "age workclass weight education school_years marital occupation relationship race sex "
    "capital_gain capital_loss hours country income"
)


class Data(NamedTuple):
    file: str
    label: str
    group: str
    drop: tuple[str, ...] = ()  # They give the label away, or are no feature.
    task: str = "classification"

    def read(self, folder: Path) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """The features, the labels as numbers, and the groups."""
        names = ADULT_COLUMNS.split() if self.file.startswith("adult") else None
        path = data_file(folder, self.file)
        table = pd.read_csv(path, names=names, skipinitialspace=True).drop(columns=list(self.drop))
        labels, groups = table.pop(self.label).to_numpy(), table.pop(self.group).to_numpy()
        if self.task == "classification":
            labels = np.unique(labels, return_inverse=True)[1]
        texts = table.select_dtypes(exclude="number")
        return table.astype(dict.fromkeys(texts, "category")), labels, groups


DATA = {
    "adult": Data("adult.data", "income", "sex", ("weight",)),
    "bail": Data("bail.csv", "RECID", "WHITE", ("TIME",)),
    "law": Data("law.csv", "pass_bar", "race"),
    "wage": Data("wage.csv", "logwage", "race", ("wage",), "regression"),
    "german": Data("german.csv", "GoodCustomer", "Gender"),
}
CASES = tuple(DATA)
FIGURES = {
    "utility": ("AUC or R², %", "{:.1%}"),
    "peer_gap_ratio": ("Peer-gap ratio", "{:.3f}"),
    "disagreement": ("Disagreement, %", "{:.1%}"),
    "positive_gap": ("Groups' gap in positive decisions", "{:.1%}"),
    "largest_move": ("Largest move, points", "{:.0%}"),
}
SHOWN = ("boosting", "the layer", "averaging", "boosted stumps", "GLIF")
RESAMPLES = 200


@dataclass(frozen=True)
class Newcomers:
    """How scores for them are judged. For amounts, a positive decision is one above the median."""

    labels: np.ndarray
    groups: np.ndarray
    peers: Peers
    threshold: float
    is_amount: bool

    def utility(self, scores: np.ndarray) -> float:
        return float((r2_score if self.is_amount else roc_auc_score)(self.labels, scores))

    def figures(self, scores: np.ndarray, given: np.ndarray) -> dict[str, float]:
        """Each gap comes with the standard error of its change from that of the `given` scores."""
        decisions, before = scores >= self.threshold, given >= self.threshold
        found = {
            "utility": self.utility(scores),
            "peer_gap_ratio": peer_gap_ratio(self.peers, scores),
            "disagreement": disagreement(self.peers, decisions),
            "positive_rate": float(decisions.mean()),
            "largest_move": float(np.abs(scores - given).max()),
        }
        counts = np.random.default_rng(0).poisson(1, (RESAMPLES, len(scores)))
        cases = {"positive_gap": True, "true_positive_gap": self.labels >= self.threshold}
        for name, is_case in cases.items():
            members = (self.groups == np.unique(self.groups)[:, None]) & is_case
            members = members[members.sum(axis=1) >= MIN_GROUP_SIZE]
            if len(members) > 1:
                found[name] = float(_gaps(members, np.ones(len(scores)), decisions))
                changes = _gaps(members, counts, decisions) - _gaps(members, counts, before)
                found[f"{name}_error"] = float(changes.std())
        return found


def _gaps(members: np.ndarray, counts: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """Between the highest and the lowest of the groups' rates, for each row of `counts`."""
    return np.ptp((counts * decisions) @ members.T / (counts @ members.T), axis=-1)


def newcomers_and_known(people: int, seed: int) -> list[np.ndarray]:
    return np.split(np.random.default_rng(seed).permutation(people), [people // 5])


def measure(folder: Path, name: str, seed: int) -> Record:
    data = DATA[name]
    table, labels, groups = data.read(folder)
    new, old = newcomers_and_known(len(table), seed)
    known, newcomers = (table.iloc[rows].reset_index(drop=True) for rows in (old, new))
    is_amount, oracle = data.task == "regression", rj.distance_oracle(newcomers)
    threshold = float(np.median(labels[old])) if is_amount else 0.5
    peers = find_peers(oracle, Sampling(10, len(new)))
    judge = Newcomers(labels[new], groups[new], peers, threshold, is_amount)

    def score(model: Any) -> np.ndarray:
        return model.predict(newcomers) if is_amount else model.predict_proba(newcomers)[:, 1]

    def fitted(estimator: Any, **keywords: Any) -> Any:
        wrapper = rj.FairRegressor if is_amount else rj.FairClassifier
        return wrapper(estimator, seed=seed).fit(known, labels[old], **keywords)

    kind = HistGradientBoostingRegressor if is_amount else HistGradientBoostingClassifier
    fair = fitted(kind(random_state=seed), sensitive_features=groups[old])
    boosting = fair.estimator_
    own, layered = score(boosting), score(fair)
    scores = {
        "boosting": own,
        "the layer": layered,
        "the layer, with no group named": score(fitted(clone(boosting))),
    }

    margins, both = rivals.margins(boosting, newcomers), pd.concat([known, newcomers])
    everybody = rj.distance_oracle(both.reset_index(drop=True))
    targets = {
        "averaging": rivals.peer_means(everybody, rivals.margins(boosting, known), len(both)),
        "boosted stumps": rivals.stumps(boosting, known, labels[old], newcomers),
        "GLIF": list(rivals.glif(oracle, margins)),
    }
    for rival, each in targets.items():
        if tuned := rivals.at_equal_utility(margins, each, layered, judge.utility):
            scores[rival] = min(tuned, key=partial(peer_gap_ratio, peers))

    return {model: judge.figures(each, own) for model, each in scores.items()}


def _cell(runs: list[Record], key: str) -> str:
    """The mean of the runs. A gap's change from boosting's gets its 95% margin."""
    if not all(key in run for run in runs):
        return ""
    text = FIGURES[key][1].format(statistics.mean(run[key] for run in runs)).rstrip("%")
    margin = 196 * np.linalg.norm([run.get(f"{key}_error", 0) for run in runs]) / len(runs)
    return f"{text} ± {margin:.1f}" if margin else text


def table(records: Records) -> str:
    rows = []
    for case, runs in records.items():
        for model in SHOWN:
            if all(model in run for run in runs):
                figures = [run[model] for run in runs]
                title = f"{case}, {len(runs)} seeds" if model == "boosting" else ""
                rows.append([title, model, *(_cell(figures, key) for key in FIGURES)])
    return markdown(["Data", "Model", *(title for title, _ in FIGURES.values())], rows)
