"""Which backbone `train` uses: `peer` where it can serve and wins, and otherwise `sage`."""

from typing import Any

from redress_jax.errors import InputError
from redress_jax.fit.task import Task
from redress_jax.fit.terms import MAX_FULL_BATCH
from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.models.coordinates import MAX_ORACLE_COLUMNS
from redress_jax.models.network import Network, choose_network
from redress_jax.models.peer import PeerClassifier

# It finds everybody's peers exactly, or holds hundreds of coordinates for each.
MAX_PEER_PEOPLE = 200_000


def network_for(backbone: Any, task: Task, people: People, similarity: Similarity) -> Network:
    is_known = similarity.kind in ("cosine", "jaccard")
    if backbone is None:
        is_wide = similarity.kind == "cosine" and people.features.shape[1] > MAX_ORACLE_COLUMNS
        # For links, `peer` reads no weights.
        is_plain = people.edges is not None and people.edges.weights is None
        suits = is_known and is_plain and not is_wide and len(people) <= MAX_FULL_BATCH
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
