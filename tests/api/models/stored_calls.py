"""How each folder of `stored/` was called when its release wrote expected.csv."""

from pathlib import Path

import flax.linen as nn
import pandas as pd

STORED = Path(__file__).parent / "stored"


class Own(nn.Module):
    """The user's own backbone of format-3-own."""

    @nn.compact
    def __call__(self, graph, training):
        return nn.Dense(2)(graph.nodes)


def ready_features(people):
    return people[["age", "income"]].to_numpy(float)


def keywords_for(folder):
    """Those of `predict`, by the words in the folder's name."""
    words = folder.name.split("-")
    keywords = {"nodes": STORED / "people.csv"}
    if "matrix" in words:
        keywords["nodes"] = ready_features(pd.read_csv(STORED / "people.csv"))
    if "boosting" in words or "layer" in words:
        keywords["explain"] = True
    else:
        keywords["edges"] = STORED / "edges.csv"
    if "layer" in words:
        keywords["outputs"] = STORED / "outputs.csv"
    if "links" in words or "time" in words:
        keywords["pairs"] = STORED / "pairs.csv"
    if "features" in words:  # It was trained without any.
        keywords["nodes"] = None
    if "own" in words:
        keywords["backbone"] = Own()
    return keywords
