"""What a program can see of this package: its names, arguments, flags, stored keys and figures.

`python tests/release/observed.py FILE` records them, to pin a release.
"""

import inspect
import json
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from scipy.special import expit

import redress_jax as rj
from redress_jax.cli.main import app, main

PEOPLE = "--nodes people.csv --id person --group region"
SCORES = f"{PEOPLE} --drop band --label repaid --outputs scores.csv"
PREDICT = "predict --model out --nodes people.csv --edges edges.csv"
SAGE = "--backbone sage --out out"
COMMANDS = {
    "run-node": ["run --method vanilla,redress,plus,inform,pfr --out out"],
    "run-link": ["run --task link --backbone gae --oracle jaccard --metric err --out out"],
    "train-two-classes": [
        f"train {PEOPLE} --drop band --label repaid --edges edges.csv --out out",
        f"{PREDICT} --out out/again.csv",
    ],
    "train-three-classes": [
        f"train {PEOPLE} --drop repaid --label band --edges edges.csv --out out"
    ],
    "train-links": [
        f"train {PEOPLE} --drop repaid,band --edges edges.csv {SAGE}",
        f"{PREDICT} --pairs edges.csv --out out/p.csv",
    ],
    "train-over-time": [f"train --edges edges.csv --edge-time day --snapshots 2 {SAGE}"],
    "audit": [f"audit {SCORES} --before earlier.csv --out out"],
    "repair": [
        f"repair {SCORES} --out out/repaired.csv",
        f"audit {SCORES.replace('scores.csv', 'out/repaired.csv')} --before scores.csv --out out",
    ],
}
FIGURES = {"utility", "auc", "accuracy", "ndcg", "err", "peer_gap_ratio", "disagreement"}


def signatures():
    """Each public callable's parameters, as [name, kind, default]."""
    named = {name: getattr(rj, name) for name in rj.__all__}
    named |= {f"Oracle.{name}": getattr(rj.Oracle, name) for name in ("prepare", "similarity")}
    return {
        name: [
            [each.name, each.kind.name, repr(each.default)]
            for each in inspect.signature(value).parameters.values()
        ]
        if inspect.isfunction(value)
        else []
        for name, value in named.items()
    }


def flags():
    """Each command's flags, and whether they are required."""
    return {
        name: {flag: option.required for option in command.params for flag in option.opts}
        for name, command in typer.main.get_command(app).commands.items()
    }


def write_inputs(size=300):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(size, 4))
    signal = features @ [1, 1, -1, 0.5]
    ids = np.array([f"p{number}" for number in range(size)])
    pd.DataFrame(features, columns=["age", "income", "debt", "tenure"]).assign(
        person=ids,
        region=rng.choice(["north", "south"], size),
        repaid=1 * (signal + rng.normal(size=size) > 0),
        band=np.digitize(signal, [-1, 1]),
    ).to_csv("people.csv", index=False)
    for name, noise in (("scores.csv", 0.5), ("earlier.csv", 1.5)):
        scores = expit(signal + noise * rng.normal(size=size))
        pd.DataFrame({"person": ids, "score": scores}).to_csv(name, index=False)
    places = rng.integers(0, size, 2400)
    ends = np.column_stack([places, (places + rng.integers(1, 25, len(places))) % size])
    edges = pd.DataFrame(ids[np.argsort(signal)][ends], columns=["source", "target"])
    edges.assign(day=np.arange(len(edges))).to_csv("edges.csv", index=False)


def flatten(value, path):
    if isinstance(value, list):
        value = {
            item.get("method", place): item
            for place, item in enumerate(value)
            if isinstance(item, dict)
        }
    yield path, value
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from flatten(item, f"{path}/{key}")


def stored(case, folder):
    """The files, keys and columns that a case writes, and its figures."""
    found = {}
    with chdir(folder):
        write_inputs()
        for command in COMMANDS[case]:
            with suppress(SystemExit):
                main(command.split())
    for path in sorted((Path(folder) / "out").iterdir()):
        if path.suffix == ".json":
            found |= flatten(json.loads(path.read_text()), path.name)
        elif path.suffix == ".csv":
            found |= {f"{path.name}/{name}": None for name in pd.read_csv(path).columns}
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                found |= {f"{path.name}/{name}": None for name in arrays}
        elif path.suffix != ".safetensors":
            found[path.name] = None
    figures = {
        key: round(value, 5)
        for key, value in found.items()
        if key.rpartition("/")[2] in FIGURES and isinstance(value, float) and "groups" not in key
    }
    return {"keys": sorted(found.keys() - figures.keys()), "figures": figures}


if __name__ == "__main__":
    cases = {}
    for name in COMMANDS:
        with tempfile.TemporaryDirectory() as scratch:
            cases[name] = stored(name, scratch)
    parts = {"signatures": signatures(), "flags": flags(), "cases": cases}
    sections = (
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in items.items()) + "\n}"
        for part, items in parts.items()
    )
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(sections) + "\n}\n")
