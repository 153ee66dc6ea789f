"""A two-tower recommender in Flax NNX, trained on minibatches with each of several fairness terms.

One tower embeds a user from their features, and the other is a table of items. Here the items are
the people whom a user follows. All figures are for users whom training never saw.

python examples/recommender.py blogcatalog 0 1 2    # by default, the generated graph and seed 0
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp
from flax import nnx
from scipy.sparse.linalg import svds

import redress_jax as rj

COMPONENTS = 128  # Wider features are reduced to so many.
HIDDEN, WIDTH = 128, 32
ANCHORS = 256  # users whom a step trains on
PEERS = 10
LIST_LENGTH = 20
TEST_SHARE = 0.23
# On BlogCatalog, precision without a term peaks after about so many. A model that trained for
# longer would be overfitted, and any term would then seem to raise its precision.
STEPS = 150


class Batch(NamedTuple):
    features: jax.Array  # [users, f]: the anchors first, then their peers, then random others
    followed: jax.Array  # [anchors, items]
    peers: jax.Array  # [anchors, PEERS]: rows of `features`


def one_line_penalty(users: jax.Array, batch: Batch, key: jax.Array) -> jax.Array:
    """What an engineer would write first: peers' squared distance over the batch's variance."""
    return ((users[:ANCHORS, None] - users[batch.peers]) ** 2).mean() / (2 * users.var(0).mean())


def peer_loss(users: jax.Array, batch: Batch, key: jax.Array) -> jax.Array:
    # The batch holds the anchors' true peers, so an oracle on the batch alone finds them.
    return rj.peer_loss(users, rj.cosine_oracle(batch.features), anchors=jnp.arange(ANCHORS))


def recall_loss(users: jax.Array, batch: Batch, key: jax.Array) -> jax.Array:
    return rj.recall_loss(users, rj.cosine_oracle(batch.features), key, anchors=jnp.arange(ANCHORS))


def fairness_loss(users: jax.Array, batch: Batch, key: jax.Array) -> jax.Array:
    oracle = rj.cosine_oracle(batch.features)
    return rj.fairness_loss(users, oracle, alpha=80.0, anchors=jnp.arange(ANCHORS))


Term = Callable[[jax.Array, Batch, jax.Array], jax.Array]
# Each term with the weights to try. The first row has no term.
SETTINGS: list[tuple[Term, float]] = [
    (one_line_penalty, 0.0),
    *((one_line_penalty, gamma) for gamma in (0.1, 0.3, 1.0, 2.0)),
    *((peer_loss, gamma) for gamma in (1.0, 2.0, 4.0)),
    *((recall_loss, gamma) for gamma in (0.3, 1.0)),
    *((fairness_loss, gamma) for gamma in (1.0, 3.0)),
]


class TwoTowers(nnx.Module):
    def __init__(self, in_features: int, items: int, *, rngs: nnx.Rngs) -> None:
        # The features have rows of length 1, so the first weights start larger than usual.
        first_weights = nnx.initializers.normal(0.3)
        self.hidden = nnx.Linear(in_features, HIDDEN, kernel_init=first_weights, rngs=rngs)
        self.output = nnx.Linear(HIDDEN, WIDTH, rngs=rngs)
        self.items = nnx.Embed(
            items, WIDTH, embedding_init=nnx.initializers.normal(0.05), rngs=rngs
        )

    def users(self, features: jax.Array) -> jax.Array:
        return self.output(nnx.relu(self.hidden(features)))

    def scores(self, users: jax.Array) -> jax.Array:
        return self.items.attend(users)


OPTIMISER = optax.adamw(3e-3, weight_decay=0.01)


@partial(nnx.jit, static_argnames="term")
def step(
    model: TwoTowers,
    optimiser: nnx.Optimizer,
    batch: Batch,
    key: jax.Array,
    gamma: float,
    term: Term,
) -> None:
    def loss(model: TwoTowers) -> jax.Array:
        users = model.users(batch.features)
        shares = batch.followed / jnp.maximum(batch.followed.sum(axis=1, keepdims=True), 1)
        errors = optax.softmax_cross_entropy(model.scores(users[:ANCHORS]), shares)
        return errors.mean() + gamma * term(users, batch, key)

    optimiser.update(model, nnx.grad(loss)(model))


def draw_batch(
    features: np.ndarray, followed: sp.csr_array, peers: np.ndarray, rng: np.random.Generator
) -> Batch:
    """A random batch would hold hardly any true peers, so each anchor brings their own."""
    shuffled = rng.permutation(len(features))
    anchors = shuffled[:ANCHORS]
    wanted = np.concatenate([anchors, peers[anchors].ravel(), shuffled])
    # Each user comes once. Random others fill the batch, so that its shape never changes.
    first_places = np.sort(np.unique(wanted, return_index=True)[1])
    users = wanted[first_places][: ANCHORS * (1 + PEERS)]
    rows = np.zeros(len(features), np.int32)
    rows[users] = np.arange(len(users))
    return Batch(features[users], followed[anchors].toarray(), rows[peers[anchors]])


def train(
    features: np.ndarray, followed: sp.csr_array, term: Term, gamma: float, seed: int
) -> TwoTowers:
    peers = np.asarray(rj.cosine_oracle(features).peers(PEERS)[0])  # One search, among everybody.
    model = TwoTowers(features.shape[1], followed.shape[1], rngs=nnx.Rngs(seed))
    optimiser = nnx.Optimizer(model, OPTIMISER, wrt=nnx.Param)
    rng = np.random.default_rng(seed)
    for key in jax.random.split(jax.random.key(seed), STEPS):
        step(model, optimiser, draw_batch(features, followed, peers, rng), key, gamma, term)
    return model


def measure(model: TwoTowers, features: np.ndarray, followed: sp.csr_array) -> dict[str, float]:
    lists = np.asarray(jax.lax.top_k(model.scores(model.users(features)), LIST_LENGTH)[1])
    return {
        "precision": float(np.take_along_axis(followed.toarray(), lists, axis=1).mean()),
        "overlap": float(rj.overlap(lists, rj.cosine_oracle(features), k=PEERS).mean()),
        "items offered": len(np.unique(lists)) / followed.shape[1],
    }


def reduced(features: np.ndarray | sp.csr_array) -> np.ndarray:
    """Dense, centred rows of length 1."""
    if features.shape[1] > COMPONENTS:
        lengths = np.sqrt((features * features).sum(axis=1))
        unit_rows = sp.diags_array(1 / np.maximum(lengths, 1e-12)) @ features
        left, values, _ = svds(unit_rows, COMPONENTS, random_state=0)
        features = left * values
    centred = features - features.mean(axis=0)
    return np.float32(centred / np.linalg.norm(centred, axis=1, keepdims=True))


def experiment(
    dataset: str = "generated", seeds: tuple[int, ...] = (0,), settings: list = SETTINGS
) -> dict[tuple[str, float], dict[str, float]]:
    """The mean figures over `seeds`, by the name of the term and its weight."""
    data = rj.load_dataset(dataset)
    features = reduced(data.features)
    followed = data.adjacency
    means = {}
    for term, gamma in settings:
        runs = []
        for seed in seeds:
            order = np.random.default_rng(seed).permutation(len(features))
            test, trained = np.split(order, [int(TEST_SHARE * len(order))])
            model = train(features[trained], followed[trained], term, gamma, seed)
            runs.append(measure(model, features[test], followed[test]))
        name = term.__name__ if gamma else "none"
        means[name, gamma] = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
    return means


if __name__ == "__main__":
    dataset, *seeds = sys.argv[1:] or ["generated"]
    for (name, gamma), figures in experiment(dataset, tuple(map(int, seeds)) or (0,)).items():
        print(f"{name} at {gamma:g}:", ", ".join(f"{key} {v:.2%}" for key, v in figures.items()))
