"""The recommender with its defaults, beside what a user could do instead.

The rivals are resource allocation, EASE, and the better of those with each person's scores smoothed
over peers and each candidate's exposure held. They are written here with dense matrices, apart from
the package's rankers, and get the same split. Last.fm is HetRec 2011's user_artists.dat.
"""

import statistics
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import redress_jax as rj
from redress_jax.api.models.link_data import LinkData
from redress_jax.files.people.oracles import OracleOptions
from redress_jax.files.people.reading import dataset_of_edges, read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.table import ReadOptions
from redress_jax.metrics.recommendations import count_offers, overlaps
from redress_jax.recommend.links import HeldOut, Links, split_links
from redress_jax.recommend.shortlists import highest
from studies.records import Record, Records, change, data_file, markdown, percent

CASES = (
    "blogcatalog-jaccard",
    "blogcatalog-cosine",
    "facebook-jaccard",
    "facebook-cosine",
    "lastfm-jaccard",
)
PENALTIES = (30, 100, 400, 1600)
SMOOTHINGS = (0.1, 0.25, 0.5, 0.75)
BALANCINGS = 15
K = 10


def allocation(links: Links) -> np.ndarray:
    pattern = links.pattern
    shares = pattern @ sp.diags_array(1 / np.maximum(links.candidate_degrees, 1))
    scores = (shares @ pattern.T).toarray()
    if links.is_two_sided:
        scores = scores / np.maximum(links.person_degrees, 1) @ pattern
    return scores


def ease(links: Links, penalty: float) -> np.ndarray:
    """X - X P / diag(P), where P inverts X'X + penalty I. X P is solved among the people."""
    pattern = links.pattern.toarray()
    gram = (links.pattern @ links.pattern.T).toarray()
    solved = np.linalg.solve(gram + np.float32(penalty) * np.eye(len(gram), dtype="f"), pattern)
    diagonal = (1 - (pattern * solved).sum(axis=0)) / penalty
    return pattern - solved / diagonal


def without_known(scores: np.ndarray, links: Links) -> np.ndarray:
    scores = scores.astype(np.float32)
    scores[links.barred.nonzero()] = -np.inf
    return scores


def hits(lists: np.ndarray, held_out: HeldOut) -> float:
    people, wanted = held_out.linked.T
    return float((lists[people] == wanted[:, None]).any(axis=1).mean())


def figures(scores: np.ndarray, test: HeldOut, peers: np.ndarray) -> Record:
    lists, _ = highest(scores, 50)
    of_peers, by_chance = overlaps(lists[:, :10], peers)
    return {
        "hits": hits(lists, test),
        "top_hits": hits(lists[:, :10], test),
        "overlap_gain": of_peers - by_chance,
        "reach": float(np.mean(count_offers(lists[:, :10], scores.shape[1]) > 0)),
    }


def smoothed(scores: np.ndarray, peers: np.ndarray, strength: float) -> np.ndarray:
    people, places = np.nonzero(peers >= 0)
    counts = np.bincount(people, minlength=len(peers))
    weights = (1 / counts[people]).astype(np.float32)
    averaging = sp.csr_array((weights, (people, peers[people, places])), (len(peers),) * 2)
    own = scores / np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-30)
    mixed = own
    for _ in range(3):
        mixed = (1 - strength) * own + strength * (averaging @ mixed)
    return mixed


def held(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Shifts each candidate's scores, until it is in about as many top tens as is `wanted`."""
    columns = np.flatnonzero(wanted)
    scores = scores.copy()
    for _ in range(BALANCINGS):
        best = np.partition(scores, (-11, -10), axis=1)
        threshold = (best[:, -10] + best[:, -11]) / 2
        margins = np.sort((scores[:, columns] - threshold[:, None]).T, axis=1)
        rows = np.arange(len(columns))
        last_in = margins[rows, -wanted[columns]]
        first_out = margins[rows, -wanted[columns] - 1]
        scores[:, columns] -= (last_in + first_out) / 2
    return scores


def measure(data: Path, case: str, seed: int) -> Record:
    name, oracle = case.split("-")
    given: dict[str, Any]
    if name == "lastfm":
        lastfm = data_file(data, "user_artists.dat")
        given = {"edges": lastfm, "bipartite": True}
        people = dataset_of_edges(lastfm, ReadOptions(bipartite=True))
    else:
        graph = rj.load_dataset(name, data_dir=data)
        given = {"nodes": graph.features, "edges": graph.adjacency}
        people = read_dataset(graph.features, Columns()).with_edges(graph.adjacency)
    result = rj.train(**given, oracle=oracle, seed=seed)
    found = dict(result.report.summary["alternatives"])

    assert people.edges is not None
    whole = LinkData.of(people, people.edges)
    rng = np.random.default_rng(seed)
    links, validation, test = split_links(whole.links, rng)
    choice = OracleOptions(oracle)
    all_peers = whole.judging_peers(choice, K)
    seen_peers = replace(whole, links=links).peers(choice, K)

    def validation_hits(scores: np.ndarray) -> float:
        return hits(highest(without_known(scores, links), 50)[0], validation)

    rivals = {
        "allocation": allocation(links),
        "ease": max((ease(links, penalty) for penalty in PENALTIES), key=validation_hits),
    }
    for rival, scores in rivals.items():
        found[rival] = figures(without_known(scores, links), test, all_peers)

    better = max(rivals, key=lambda rival: validation_hits(rivals[rival]))
    ten_best, _ = highest(without_known(rivals[better], links), 10)
    wanted = count_offers(ten_best, links.shape[1])
    curve = [found[better]]
    for strength in SMOOTHINGS:
        scores = without_known(smoothed(rivals[better], seen_peers, strength), links)
        curve.append(figures(held(scores, wanted), test, all_peers))
        if curve[-1]["hits"] < found["fair"]["hits"] - 0.01:
            break
    return found | {"ranker": result.params["ranker"], "smoothing": curve}


def smoothing_at_equal_hits(record: Record) -> float:
    """The most overlap on smoothing's curve, with as many test hits as the recommender has.

    Choosing on the test links favours smoothing. If no point has so many, the first counts.
    """
    floor = record["fair"]["hits"]
    curve = [(point["hits"], point["overlap_gain"]) for point in record["smoothing"]]
    reached = [curve[0][1], *(gain for hits, gain in curve if hits >= floor)]
    for (hits, gain), (later_hits, later_gain) in pairwise(curve):
        if hits >= floor > later_hits:
            reached.append(gain + (later_gain - gain) * (hits - floor) / (hits - later_hits))
    return max(reached)


def table(records: Records) -> str:
    headings = ["Data", "Seeds", "Hits@50", "Resource allocation's", "EASE's", "Overlap gain"]
    headings += ["Smoothing's, at equal Hits@50", "Offered"]
    rows = []
    for case, runs in records.items():
        rivals = [percent(runs, rival, "hits") for rival in ("allocation", "ease")]
        smoothing = statistics.mean(map(smoothing_at_equal_hits, runs))
        overlap = [change(runs, "overlap_gain"), f"{100 * smoothing:.1f}"]
        name = case.replace("-", ", ")
        rows.append(
            [name, len(runs), change(runs, "hits"), *rivals, *overlap, change(runs, "reach")]
        )
    return markdown(headings, rows)
