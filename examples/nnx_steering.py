"""A Flax NNX model and its own training loop, made fairer within a budget by `rj.steer`.

python examples/nnx_steering.py cora 0 1 2    # a dataset, then seeds
"""

import sys

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import nnx

import redress_jax as rj


def average(graph: jraph.GraphsTuple, values: jax.Array) -> jax.Array:
    """The mean over each node and its neighbours."""
    totals = values + jraph.segment_sum(values[graph.senders], graph.receivers, len(values))
    return totals / (1 + jnp.bincount(graph.receivers, length=len(values)))[:, None]


class GCN(nnx.Module):
    def __init__(self, features: int, classes: int, rngs: nnx.Rngs) -> None:
        self.first = nnx.Linear(features, 32, rngs=rngs)
        self.second = nnx.Linear(32, classes, rngs=rngs)

    def __call__(self, graph: jraph.GraphsTuple, key: jax.Array | None = None) -> jax.Array:
        hidden = nnx.relu(average(graph, self.first(graph.nodes)))
        if key is not None:  # Dropout, in training only.
            hidden *= 2 * jax.random.bernoulli(key, 0.5, hidden.shape)
        return average(graph, self.second(hidden))


def experiment(dataset: str, seed: int) -> np.ndarray:
    """Test accuracy and NDCG@10, of the vanilla model and then of the fair one."""
    data = rj.load_dataset(dataset)
    graph, labels = data.graph, jnp.asarray(data.labels)
    order = np.random.default_rng(seed).permutation(len(labels))
    train, validation, test = np.split(order, [len(order) // 5, 2 * len(order) // 5])
    # As in the paper, nodes are similar if their features are, after two hops of averaging.
    oracle = rj.cosine_oracle(average(graph, average(graph, graph.nodes))).prepare(k=10)
    model = GCN(graph.nodes.shape[1], int(labels.max()) + 1, nnx.Rngs(seed))
    structure, params = nnx.split(model)
    optimiser, steering = optax.adam(0.01), rj.steer(max_utility_drop=1.0)

    @jax.jit
    def ten_epochs(params, moments, key, graph, nodes, targets, oracle=None, gamma=0.0):
        def loss(params, key):
            for_dropout, for_fairness = jax.random.split(key)
            logits = nnx.merge(structure, params)(graph, for_dropout)
            errors = optax.softmax_cross_entropy_with_integer_labels(logits, targets)
            fairness = 0 if oracle is None else rj.plus_loss(logits, oracle, for_fairness)
            return errors[nodes].mean() + gamma * fairness

        def epoch(carry, key):
            updates, moments = optimiser.update(jax.grad(loss)(carry[0], key), carry[1])
            return (optax.apply_updates(carry[0], updates), moments), None

        return jax.lax.scan(epoch, (params, moments), jax.random.split(key, 10))[0]

    @jax.jit
    def measure(params, graph, oracle, nodes):
        logits = nnx.merge(structure, params)(graph)
        accuracy = (logits.argmax(axis=1) == labels)[nodes].mean()
        return {"utility": accuracy, "fairness": rj.ndcg(logits, oracle, anchors=nodes).mean()}

    # The reference: the most accurate of the first 100 epochs, without a fairness loss.
    keys = iter(jax.random.split(jax.random.key(seed), 40))
    moments, candidates = optimiser.init(params), []
    for _ in range(10):
        params, moments = ten_epochs(params, moments, next(keys), graph, train, labels)
        candidates.append(params)
    vanilla = max(candidates, key=lambda each: measure(each, graph, oracle, validation)["utility"])

    # Long training on a few labels overfits them, which would use up the budget and buy nothing.
    # So the other nodes are held to the classes that the reference gives them.
    targets = nnx.merge(structure, vanilla)(graph).argmax(axis=1).at[train].set(labels[train])
    params, moments = vanilla, optimiser.init(vanilla)
    state = steering.init(params, **measure(params, graph, oracle, validation))
    for key in keys:
        params, moments = ten_epochs(
            params, moments, key, graph, order, targets, oracle, state.gamma
        )
        state = steering.update(state, params, **measure(params, graph, oracle, validation))

    tests = [measure(each, graph, oracle, test) for each in (vanilla, state.best_params)]
    return np.array([[figures["utility"], figures["fairness"]] for figures in tests])


if __name__ == "__main__":
    name, *seeds = sys.argv[1:] or ["generated"]
    means = np.mean([experiment(name, int(seed)) for seed in seeds or [0]], axis=0)
    for title, (accuracy, ndcg) in zip(("vanilla", "steered"), means, strict=True):
        print(f"{title}: accuracy {accuracy:.1%}, NDCG@10 {ndcg:.1%}")
