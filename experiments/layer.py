"""Measure the fair layer on newcomers who were in no table while it was fitted.

    python experiments/layer.py path/to/people

Each seed holds out a random fifth of the people, who are then audited among themselves. Each run
leaves a record, and runs that have one are skipped: delete the records to measure again.
"""

import statistics
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score

import redress_jax as rj
from recorded import Record, per_seed, print_header
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.data.reading import read_table
from study.records import rounded

RECORDS = Path(__file__).parent / "results" / "layer"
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
        path = next(folder.glob(f"{self.file}*"), folder / self.file)
        table = pd.read_csv(path, names=names, skipinitialspace=True).drop(columns=list(self.drop))
        labels, groups = table.pop(self.label).to_numpy(), table.pop(self.group).to_numpy()
        if self.task == "classification":
            labels = np.unique(labels, return_inverse=True)[1]
        texts = table.select_dtypes(exclude="number")
        return table.astype(dict.fromkeys(texts, "category")), labels, groups


DATA = {
    "adult": Data("adult.data", "income", "sex", ("weight",)),
    "bail": Data("bail.csv", "RECID", "WHITE", ("TIME",)),
    "german": Data("german.csv", "GoodCustomer", "Gender"),
    "wage": Data("wage.csv", "logwage", "race", ("wage",), "regression"),
}
CASES = [f"{name}-{oracle}" for oracle in ("cosine", "distance") for name in DATA]
FIGURES = {
    "utility": ("AUC or R², %", 100, 1),
    "peer_gap_ratio": ("Peer-gap ratio", 1, 3),
    "disagreement": ("Disagreement, %", 100, 1),
    "log_loss": ("Log loss", 1, 3),
    "positive_rate": ("Positive decisions, %", 100, 1),
    "favourable_gap": ("Groups' gap in them", 100, 1),
    "true_positive_gap": ("in true-positive rates", 100, 1),
}


def measure(folder: Path, case: str, seed: int) -> Record:
    name, oracle = case.split("-")
    data = DATA[name]
    table, labels, groups = data.read(folder)
    new, old = np.split(np.random.default_rng(seed).permutation(len(table)), [len(table) // 5])
    known, newcomers = (table.iloc[rows].reset_index(drop=True) for rows in (old, new))
    is_amount = data.task == "regression"

    def score(model: Any, people: pd.DataFrame = newcomers) -> np.ndarray:
        return model.predict(people) if is_amount else model.predict_proba(people)[:, 1]

    def trained(**options: Any) -> np.ndarray:
        roles: Record = {"label": labels[old], "group": groups[old], "task": data.task}
        result = rj.train(known, oracle=oracle, seed=seed, **roles, **options)
        return rj.predict(result, newcomers).iloc[:, -1].to_numpy()

    fair: Any
    if is_amount:
        fair = rj.FairRegressor(HistGradientBoostingRegressor(random_state=seed))
    else:
        fair = rj.FairClassifier(HistGradientBoostingClassifier(random_state=seed))
    fair.set_params(oracle=oracle, seed=seed).fit(known, labels[old])
    own, layered = score(fair.estimator_), score(fair)
    audit = partial(_figures, newcomers, labels[new], groups[new], data.task, oracle)
    found = {"boosting": audit(own), "the layer on it": audit(layered)}
    if fair.layer_ is not None:
        utility = partial(r2_score if is_amount else roc_auc_score, labels[new])
        means = _peer_means(fair.layer_.likeness, known, newcomers, score(fair.estimator_, known))
        rivals = (_at_equal_utility(own, layered, each, utility) for each in means)
        found["averaging, at its utility"] = min(
            map(audit, rivals), key=lambda figures: figures["peer_gap_ratio"]
        )
    found["`train`"] = audit(trained())
    if case == "adult-cosine":
        found["`train`, vanilla"] = audit(trained(method="vanilla"))
        found["`train`, widening 1"] = audit(trained(max_group_widening=1))
    return {"version": rj.__version__, "case": case, "seed": seed, "models": rounded(found)}


def _figures(
    people: Any, labels: Any, groups: Any, task: str, oracle: str, scores: np.ndarray
) -> dict[str, float]:
    summary = rj.audit(scores, people, label=labels, task=task, oracle=oracle).summary
    found = summary | summary["utility"] | {"utility": next(iter(summary["utility"].values()))}
    if task == "classification":
        favoured = pd.Series(scores >= 0.5)
        found["positive_rate"] = favoured.mean()
        found["favourable_gap"] = np.ptp(favoured.groupby(groups).mean())
        found["true_positive_gap"] = np.ptp(
            favoured[labels == 1].groupby(groups[labels == 1]).mean()
        )
    return {name: float(found[name]) for name in FIGURES if found.get(name) is not None}


def _peer_means(likeness: Any, known: Any, newcomers: Any, scores: np.ndarray) -> list[np.ndarray]:
    """Of the scores of each newcomer's 10 or 30 peers, as they are and averaged once before."""
    theirs, ours = (likeness.rows(read_table(people))[0] for people in (known, newcomers))
    among, towards = (likeness.nearest(rows, theirs, 30) for rows in (theirs, ours))
    return [
        each[towards[:, :k]].mean(axis=1)
        for k in (10, 30)
        for each in (scores, scores[among[:, :k]].mean(axis=1))
    ]


def _at_equal_utility(own: Any, layered: Any, means: Any, utility: Any) -> np.ndarray:
    """As much of the peers' mean as matches the layer on the newcomers, which favours averaging."""

    def lead(share: float) -> float:
        return float(utility(own + share * (means - own)) - utility(layered))

    shares = [share for share in np.linspace(0, 1, 21) if lead(share) >= 0] or [0]
    share = shares[-1]
    if share < 1 and lead(share) >= 0:
        share = brentq(lead, share, share + 0.05, xtol=1e-3)
    return own + share * (means - own)


def study(
    folder: Path, seed: str = "0,1,2", case: str = ",".join(CASES), records: Path = RECORDS
) -> None:
    """Print the means over seeds as a Markdown table."""
    print_header(["Data", "Model", *(title for title, _, _ in FIGURES.values())])
    for name in parsing.choices("case", case, CASES):
        found = [
            each["models"] for each in per_seed(records, name, seed, partial(measure, folder, name))
        ]
        for model in [model for model in found[0] if all(model in each for each in found)]:
            cells = [
                f"{scale * statistics.mean(each[model][key] for each in found):.{digits}f}"
                if key in found[0][model]
                else ""
                for key, (_, scale, digits) in FIGURES.items()
            ]
            print(f"| {name * (model == 'boosting')} | {model} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    script(study)
