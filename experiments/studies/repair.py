"""A move of classic graph algorithms' outputs, beside InFoRM's post-processor at equal change."""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import networkx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

import redress_jax as rj
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.training.tasks.links import split_links
from studies.records import Record, Records, markdown, mean_of, percent

CASES = ("blogcatalog-pagerank", "blogcatalog-spectral", "blogcatalog-line")
CHANGES = (0.1, 0.3)
METHODS = ("inform", "plus")
TOP = 50
SPECTRAL_WIDTH = 16
LINE_WIDTH = 32


class Mined(NamedTuple):
    outputs: np.ndarray
    utility: Callable[[np.ndarray], float]  # of these outputs, or of repaired ones


def pagerank(source: PreparedDataset, seed: int) -> Mined:
    """Utility is the share of the top 50 that stays there."""
    ranks = networkx.pagerank(networkx.from_scipy_sparse_array(source.dataset.adjacency), tol=1e-12)
    scores = np.array([ranks[node] for node in range(source.size)])

    def overlap(repaired: np.ndarray) -> float:
        return len(np.intersect1d(np.argsort(scores)[-TOP:], np.argsort(repaired)[-TOP:])) / TOP

    return Mined(scores, overlap)


def spectral(source: PreparedDataset, seed: int) -> Mined:
    """Utility is the NMI between the labels and k-means clusters of the rows' directions."""
    adjacency, labels = sp.csr_matrix(source.dataset.adjacency, dtype=float), source.dataset.labels
    assert labels is not None

    def agreement(embedding: np.ndarray) -> float:
        means = KMeans(len(np.unique(labels)), n_init=10, random_state=seed)
        return float(normalized_mutual_info_score(labels, means.fit_predict(normalize(embedding))))

    embedding = spectral_embedding(adjacency, n_components=SPECTRAL_WIDTH, random_state=seed)
    return Mined(embedding, agreement)


def line(source: PreparedDataset, seed: int) -> Mined:
    """LINE as a factorisation of log(volume A_ij / (d_i d_j)), cut at 0. Utility is link AUC."""
    rng = np.random.default_rng(seed)
    task = split_links(source.dataset.adjacency, rng)
    edges = sp.coo_array(task.adjacency, dtype=float)
    degrees = edges.sum(axis=1)
    lift = degrees.sum() * edges.data / (degrees[edges.row] * degrees[edges.col])
    edges.data = np.log(np.maximum(lift, 1))
    values, vectors = eigsh(edges.tocsr(), LINE_WIDTH, which="LA", v0=rng.random(source.size))
    return Mined(vectors * np.sqrt(values), lambda found: task.utility(found, "test").value)


ALGORITHMS = {"pagerank": pagerank, "spectral": spectral, "line": line}


def measure(data: Path, case: str, seed: int) -> Record:
    dataset, algorithm = case.split("-")
    source = PreparedDataset(rj.load_dataset(dataset, data_dir=data), "link")
    mined = ALGORITHMS[algorithm](source, seed)
    oracle = source.prepared_oracle("cosine", 30)  # InFoRM tries lists of up to 30.
    figure = "peer_gap_ratio" if mined.outputs.ndim == 1 else "ndcg"
    record: Record = {"figure": figure}
    for share, method in product(CHANGES, METHODS):
        result = rj.repair(mined.outputs, oracle=oracle, max_change=share, method=method, seed=seed)
        summary = result.report.summary
        utility = mined.utility(result.outputs)
        record[f"{method} {share}"] = {"fairness": summary[figure], "utility": utility}
    utility = mined.utility(mined.outputs)
    return record | {"given": {"fairness": summary["before"][figure], "utility": utility}}


def _cell(runs: list[Record], model: str) -> str:
    fairness = percent(runs, model, "fairness")
    if runs[0]["figure"] == "peer_gap_ratio":
        fairness = f"{mean_of(runs, model, 'fairness'):.3f}"
    return f"{fairness} / {percent(runs, model, 'utility')}"


def table(records: Records) -> str:
    rows = []
    for (case, runs), share in product(records.items(), CHANGES):
        repaired = [_cell(runs, f"{method} {share}") for method in METHODS]
        rows.append([case.partition("-")[2], len(runs), share, _cell(runs, "given"), *repaired])
    return markdown(["Outputs", "Seeds", "Change", "Given", "InFoRM", "`plus`"], rows)
