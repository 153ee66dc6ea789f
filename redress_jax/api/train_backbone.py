"""Which backbone `train` uses: boosting or `peer` where they can serve and win, else `sage`."""

from typing import Any

import scipy.sparse as sp

from redress_jax.errors import InputError
from redress_jax.fit import terms
from redress_jax.fit.methods import METHODS
from redress_jax.fit.options import TrainOptions
from redress_jax.fit.task import Task
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.models.coordinates import MAX_ORACLE_COLUMNS
from redress_jax.models.network import Network, choose_network
from redress_jax.models.peer import PeerClassifier
from redress_jax.models.table_model import BOOSTING
from redress_jax.tasks.table_models import MAX_WORK, suits_table_models

# It finds everybody's peers exactly, or holds hundreds of coordinates for each.
MAX_PEER_PEOPLE = 200_000


def is_boosting(backbone: Any) -> bool:
    return isinstance(backbone, str) and backbone.lower() == BOOSTING


def uses_boosting(options: TrainOptions, task: Task, people: People) -> bool:
    """Whether to train trees and a fair layer, which is the default wherever it can serve."""
    is_asked = is_boosting(options.backbone)
    can_serve = (
        people.edges is None
        and options.method_name in ("plus", "vanilla")
        and suits_table_models(people.features, task.width, MAX_WORK)
    )
    if is_asked and not can_serve:
        raise InputError(
            "`backbone='boosting'` takes the method plus or vanilla, "
            f"and up to {MAX_WORK:,} dense features, divided by any number of classes "
            "above two."
        )
    return can_serve and (is_asked or options.backbone is None)


def uses_batches(options: TrainOptions, people: People, has_edges: bool) -> bool:
    """Whether to train `sage` on batches. A user's own loss may count on getting everybody."""
    return (
        len(people) > terms.MAX_FULL_BATCH
        and has_edges
        and people.labels is not None
        and not sp.issparse(people.features)
        and str(options.backbone or "sage").lower() == "sage"
        and options.method_name in METHODS
    )


def network_for(backbone: Any, task: Task, people: People, similarity: Similarity) -> Network:
    is_known = similarity.kind in ("cosine", "jaccard")
    if backbone is None:
        is_wide = similarity.kind == "cosine" and people.features.shape[1] > MAX_ORACLE_COLUMNS
        # For links, `peer` reads no weights.
        is_plain = people.edges is not None and people.edges.weights is None
        suits = is_known and is_plain and not is_wide and len(people) <= terms.MAX_FULL_BATCH
        backbone = "peer" if suits and task.level == "link" else "sage"
    network = choose_network(backbone, task.level, task.width)
    if network.name == "peer" and not is_known:
        raise InputError(
            "`backbone='peer'` applies the oracle to newcomers, so it needs cosine or jaccard."
        )
    is_by_neighbours = isinstance(network.module, PeerClassifier) and similarity.kind == "jaccard"
    if is_by_neighbours and people.ids.column is None:
        raise InputError(
            "Under Jaccard, `backbone='peer'` finds a newcomer's neighbours among stored people "
            "by id, and row numbers would match strangers. Pass a table of people with `id`."
        )
    if network.name == "peer" and len(people) > MAX_PEER_PEOPLE:
        raise InputError(
            f"There are {len(people):,} people, and `backbone='peer'` takes {MAX_PEER_PEOPLE:,}."
        )
    return network
