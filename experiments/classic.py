"""Repair the outputs of classic graph algorithms, beside InFoRM's post-processor at equal change.

    python experiments/classic.py

Each run leaves a record, and runs that have one are skipped: delete the records to measure again.
"""

import statistics
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import jax
import networkx
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize

import redress_jax as rj
from recorded import Record, per_seed, print_header
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.cli import parsing
from redress_jax.cli.main import script
from redress_jax.training.tasks.links import split_links
from study.records import rounded

FORMAT_VERSION = 1
RECORDS = Path(__file__).parent / "results" / "classic"
DATASETS = ("blogcatalog", "flickr", "cora", "citeseer", "generated")
CHANGES, METHODS = (0.03, 0.1, 0.3), ("inform", "plus")
TOP, SPECTRAL_WIDTH, LINE_WIDTH = 50, 16, 32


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


@cache
def load(dataset: str) -> PreparedDataset:
    return PreparedDataset(rj.load_dataset(dataset), "link")


def measure(dataset: str, algorithm: str, seed: int) -> Record:
    source = load(dataset)
    mined, oracle = ALGORITHMS[algorithm](source, seed), source.prepared_oracle("cosine", 30)
    lead = "peer_gap_ratio" if mined.outputs.ndim == 1 else "ndcg"
    repairs = []
    for change in CHANGES:
        for method in METHODS:
            result = rj.repair(
                mined.outputs, oracle=oracle, max_change=change, method=method, seed=seed
            )
            repairs.append(
                {
                    "method": method,
                    "max_change": change,
                    "change": result.change,
                    "fairness": result.report.summary[lead],
                    "utility": mined.utility(result.outputs),
                }
            )
    given = {
        "fairness": result.report.summary["before"][lead],
        "utility": mined.utility(mined.outputs),
    }
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"redress_jax": rj.__version__, "jax": jax.__version__},
        **{"dataset": dataset, "algorithm": algorithm, "seed": seed, "measure": lead},
        **rounded({"given": given, "repairs": repairs}),
    }


def rows(records: list[Record]) -> list[str]:
    """A line of the table per change: fairness / utility, as means over the records' seeds."""
    is_ratio = records[0]["measure"] == "peer_gap_ratio"

    def means(figures: list[Record]) -> tuple[float, str]:
        fair, useful = (statistics.mean(f[n] for f in figures) for n in ("fairness", "utility"))
        return fair, (f"{fair:.3f}" if is_ratio else f"{100 * fair:.1f}") + f" / {100 * useful:.1f}"

    repairs = [repair for record in records for repair in record["repairs"]]
    given, given_cell = means([record["given"] for record in records])
    lines = []
    for change in CHANGES:
        (theirs, their_cell), (ours, our_cell) = (
            means([r for r in repairs if (r["method"], r["max_change"]) == (method, change)])
            for method in METHODS
        )
        times = f"{(ours - given) / (theirs - given):.1f}" if theirs != given else "no InFoRM gain"
        cells = records[0]["dataset"], records[0]["algorithm"], change, given_cell, their_cell
        lines.append(f"| {' | '.join(map(str, (*cells, our_cell, times)))} |")
    return lines


def study(
    dataset: str = "blogcatalog,flickr",
    algorithm: str = ",".join(ALGORITHMS),
    seed: str = "0,1,2",
    records: Path = RECORDS,
) -> None:
    """Print fairness / utility, as means over seeds, in a Markdown table."""
    names = parsing.choices("dataset", dataset, DATASETS)
    algorithms = parsing.choices("algorithm", algorithm, ALGORITHMS)
    titles = ["Graph", "Outputs", "Change", "Given", "InFoRM", "`plus`", "Gain over InFoRM's"]
    print_header(titles)
    for name in names:
        for kind in algorithms:
            found = per_seed(records, f"{name}-{kind}", seed, partial(measure, name, kind))
            print(*rows(found), sep="\n", flush=True)


if __name__ == "__main__":
    script(study)
