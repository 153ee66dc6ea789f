"""Neighbour-sampled minibatches: the oracle is prepared for each batch, inside the jitted step.

python examples/minibatches.py
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp

import redress_jax as rj

BATCH, NEIGHBOURS = 128, 5


class SampledSAGE(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, own: jax.Array, sampled: jax.Array) -> jax.Array:
        both = jnp.hstack([own, sampled.mean(axis=1)])
        return nn.Dense(self.classes)(nn.relu(nn.Dense(64)(both)))


def sample_neighbours(
    adjacency: sp.csr_array, nodes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A fixed number for each node, with replacement. `adjacency` must have self-loops."""
    degrees = np.diff(adjacency.indptr)[nodes, None]
    places = adjacency.indptr[nodes, None] + rng.integers(0, degrees, (len(nodes), NEIGHBOURS))
    return adjacency.indices[places]


def experiment() -> list[dict[str, float]]:
    """The test figures of the vanilla model, and then of the fair one."""
    data, rng = rj.load_dataset("generated"), np.random.default_rng(0)
    features, labels = data.graph.nodes, jnp.asarray(data.labels)
    adjacency = data.adjacency + sp.eye_array(len(labels))
    train, validation, test = np.split(rng.permutation(len(labels)), [600, 900])
    oracle = rj.cosine_oracle(features)  # Not prepared: no search of the whole graph is needed.
    model, optimiser = SampledSAGE(int(labels.max()) + 1), optax.adam(0.01)

    @jax.jit
    def step(params, moments, features, oracle, nodes, sampled, mask, gamma, key):
        def loss(params):
            logits = model.apply(params, features[nodes], features[sampled])
            errors = optax.softmax_cross_entropy_with_integer_labels(logits, labels[nodes])
            fairness = rj.plus_loss(logits, oracle.prepare(10, nodes), key, mask=mask)
            return errors.mean(where=mask) + gamma * fairness

        updates, moments = optimiser.update(jax.grad(loss)(params), moments)
        return optax.apply_updates(params, updates), moments

    def epoch(params, moments, gamma):
        order = rng.permutation(train)
        for start in range(0, len(order), BATCH):
            # Repeats fill the last batch, so that one shape is compiled. `mask` hides them.
            nodes = np.resize(order[start : start + BATCH], BATCH)
            mask = start + np.arange(BATCH) < len(order)
            batch = nodes, sample_neighbours(adjacency, nodes, rng), mask
            key = jax.random.key(rng.integers(2**31))
            params, moments = step(params, moments, features, oracle, *batch, gamma, key)
        return params, moments

    def measure(params, nodes):
        sampled = sample_neighbours(adjacency, nodes, np.random.default_rng(0))
        logits = model.apply(params, features[nodes], features[sampled])
        return {
            "utility": float((logits.argmax(axis=1) == labels[nodes]).mean()),
            "fairness": float(rj.ndcg(logits, oracle.prepare(10, nodes)).mean()),
        }

    params = model.init(jax.random.key(0), features[:1], features[:1, None])
    moments = optimiser.init(params)
    for _ in range(20):
        params, moments = epoch(params, moments, jnp.float32(0))
    vanilla, steering = params, rj.steer(max_utility_drop=3.0)
    state = steering.init(params, **measure(params, validation))
    for _ in range(40):
        params, moments = epoch(params, moments, state.gamma)
        state = steering.update(state, params, **measure(params, validation))
    return [measure(each, test) for each in (vanilla, state.best_params)]


if __name__ == "__main__":
    for title, figures in zip(("vanilla", "steered"), experiment(), strict=True):
        print(f"{title}: accuracy {figures['utility']:.1%}, NDCG@10 {figures['fairness']:.1%}")
