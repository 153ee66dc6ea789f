"""Measure what people get, beside smoothing over peers at equal utility.

    python experiments/outcomes.py classes
    python experiments/outcomes.py heterophilous --path squirrel_filtered_directed.npz

Runs that have a record are skipped: delete the records to measure again. `reproduce.py` then puts
them on the results page.
"""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import redress_jax as rj
from recorded import Record, per_seed
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.errors import InputError
from redress_jax.training.scope import Scope, make_disagreement
from redress_jax.training.smoothing import STRENGTHS, smoothed
from redress_jax.training.tasks.splits import PARTS
from study.outcome_tables import CLASS_GRAPHS, HETEROPHILOUS
from study.records import rounded

RECORDS = Path(__file__).parent / "results" / "outcomes"


def classes(name: str, seed: int) -> Record:
    """`train` with its defaults, and its own vanilla model smoothed at each strength."""
    data = PreparedDataset(rj.load_dataset(name), "node")
    features, adjacency, labels = data.features, data.dataset.adjacency, data.dataset.labels
    assert labels is not None
    result = rj.train(features, adjacency, label=labels, seed=seed)
    network = replace(result.model.predictor, params=result.vanilla_params)  # type: ignore[type-var]
    vanilla = replace(result, model=replace(result.model, predictor=network))
    chances = rj.predict(vanilla, features, adjacency).filter(like="probability").to_numpy()
    test = result.report.lookup.records.findings.peers.among
    scope = Scope(result.report.lookup.similarity.oracle.prepare())
    disagreement = make_disagreement(scope, test, len(test))
    decided = [smoothed(np.log(chances), scope, a).argmax(axis=1) for a in (*STRENGTHS, 0)]
    curve = [[(each == labels)[test].mean(), disagreement(each).peers] for each in decided]
    found = result.report.summary["alternatives"]
    return {"fair": found["fair"], "vanilla": found["vanilla"], "curve": curve}


def heterophilous(path: Path, verb: str, backbone: str, utility: str, seed: int) -> Record:
    """On the published split that the seed picks."""
    data = rj.load_dataset(path)
    if verb == "run":
        frame = rj.compare(
            data, backbone=backbone, method="plus", recipe="paper", utility=utility, seed=seed
        )
        row = frame.iloc[0]
        keys = ("utility", "balanced_accuracy", "disagreement_ratio")
        fair, vanilla = ({key: row[side + key] for key in keys} for side in ("", "reference_"))
        return {"fair": fair, "vanilla": vanilla, "share_shift": row["share_shift"]}
    if data.splits is None:
        raise InputError(f"{path} has no published splits.")
    split = np.array(PARTS)[data.splits[seed].argmax(axis=0)]
    options: Record = {"label": data.labels, "backbone": backbone, "utility": utility}
    summary = rj.train(
        data.features, data.adjacency, split=split, seed=seed, **options
    ).report.summary
    shifts: dict[str, int] = {}
    for move, (end, sign) in product(
        summary["change"]["decisions"]["moves"], (("to", 1), ("from", -1))
    ):
        shifts[move[end]] = shifts.get(move[end], 0) + sign * move["nodes"]
    return {
        **{side: summary["alternatives"][side] for side in ("fair", "vanilla")},
        "share_shift": max(map(abs, shifts.values()), default=0) / summary["nodes_audited"],
        "verdict": summary["change"]["verdict"],
    }


def study(
    part: str, dataset: str = "", seed: str = "", path: Path = Path(), records: Path = RECORDS
) -> None:
    """PART is classes or heterophilous. The second takes a file with published splits."""
    runs = {
        "classes": {name: partial(classes, name) for name in CLASS_GRAPHS},
        "heterophilous": {"-".join(c): partial(heterophilous, path, *c) for c in HETEROPHILOUS},
    }
    (part,) = parsing.choices("part", part, runs)
    seed = seed or ",".join(map(str, range(10 if part == "heterophilous" else 3)))
    for case, measure in runs[part].items():
        if dataset in case:
            per_seed(records, f"{part}-{case}", seed, partial(_record, measure))
            print(f"Recorded {case}.", flush=True)


def _record(measure: partial[Record], seed: int) -> Record:
    return {"version": rj.__version__, "seed": seed, **rounded(measure(seed))}


if __name__ == "__main__":
    script(study)
