"""What `predict` gives for a link model: the scores of pairs, or everybody's best candidates."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import expit

from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.link_data import LinkData
from redress_jax.api.models.model import Model
from redress_jax.api.models.recommender import Recommender
from redress_jax.api.models.trained import TrainedNetwork
from redress_jax.common import notices
from redress_jax.common.words import counted
from redress_jax.files.edges.edges import EdgeList
from redress_jax.files.edges.graphs import given_graph, recent_edges
from redress_jax.files.people.dataset import Dataset
from redress_jax.metrics.recommendations import PARTNERS, best_partners, link_scores


def predict_links(
    model: Model, people: Dataset, wanted: EdgeList | None = None, top: int | None = None
) -> pd.DataFrame:
    """The scores of the `wanted` pairs, or the `top` lists, or else the model's own outputs."""
    if model.recommender is not None:
        return _recommend(model.recommender, model.inputs, people, wanted, top)
    network = model.network
    assert network is not None and people.edges is not None
    embeddings, adjacency = network.predict(people.ids, people.features, people.edges)
    if top is not None:
        return _list_partners(network, people.edges, embeddings, adjacency, top)
    if wanted is not None:
        return _score_pairs(network, wanted, embeddings, adjacency)
    return model.frame(people.ids, embeddings)


def _recommend(
    model: Recommender,
    inputs: Preprocessing,
    people: Dataset,
    wanted: EdgeList | None,
    top: int | None,
) -> pd.DataFrame:
    assert people.edges is not None
    window = recent_edges(people.edges, inputs.time_span, inputs.time_tick)
    data = LinkData.of(people, window, older=people.edges if inputs.edge_time else None)
    if 2 * data.links.pattern.nnz < model.links:
        notices.warn(
            "These edges are under half as many as those in training. Lists are made from the "
            "given edges alone, so pass the whole graph, also for the list of one person."
        )
    if wanted is not None:
        # The pairs number their items by themselves.
        in_window = pd.Index(window.targets.values).get_indexer(wanted.targets.values)
        sources, targets = wanted.pairs.T
        pairs = np.column_stack([sources, in_window[targets]])
        return _pair_frame(wanted, model.scores(data, pairs))
    _note_absent(len(people) - len(data.people))
    return model.offers(data, top or PARTNERS)


def _score_pairs(
    network: TrainedNetwork, wanted: EdgeList, embeddings: np.ndarray, adjacency: sp.csr_array
) -> pd.DataFrame:
    logits = link_scores(embeddings, wanted.pairs)
    scores = expit(logits + network.calibration.offset)
    if network.inputs.edge_time is not None:
        # Training never met anybody without a recent edge.
        degrees = np.diff(adjacency.indptr)
        is_unseen = (degrees[wanted.pairs] == 0).any(axis=1)
        scores[is_unseen] = np.nan
    return _pair_frame(wanted, scores)


def _list_partners(
    network: TrainedNetwork, edges: EdgeList, embeddings: Any, seen: sp.csr_array, top: int
) -> pd.DataFrame:
    """Nobody is offered somebody with whom they have an edge, however old it is."""
    ids = edges.ids.values
    known = seen
    if network.inputs.edge_time is not None:
        is_seen = np.diff(seen.indptr) > 0
        ids = ids[is_seen]
        embeddings = embeddings[is_seen]
        known = given_graph(edges)[is_seen][:, is_seen]
        _note_absent(int((~is_seen).sum()))
    tie_order = np.argsort(pd.util.hash_array(ids, categorize=False))
    everybody = np.arange(len(ids))
    partners, logits = best_partners(embeddings, everybody, known, top, tie_order)
    sources, places = np.nonzero(partners >= 0)
    targets = partners[sources, places]
    logits = logits[sources, places].astype(np.float64)
    names = pd.Series(ids)
    offers = {
        "source": names.take(sources).array,
        "target": names.take(targets).array,
        "score": expit(logits + network.calibration.offset),
        "rank": places + 1,
    }
    return pd.DataFrame(offers)


def _pair_frame(wanted: EdgeList, scores: np.ndarray) -> pd.DataFrame:
    empty = int(np.isnan(scores).sum())
    if empty:
        notices.note(
            f"Left {counted(empty, 'score')} empty, for pairs with a person or an item that has "
            "no edge, or none in that window."
        )
    source = wanted.ids.values[wanted.pairs[:, 0]]
    target = wanted.targets.values[wanted.pairs[:, 1]]
    return pd.DataFrame({"source": source, "target": target, "score": scores})


def _note_absent(count: int) -> None:
    if count:
        notices.note(f"The lists leave out {count:,} with no edge in that window.")
