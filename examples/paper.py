"""The paper's protocol for SGC from the public core alone. It gets what `redress-jax run` gets.

python examples/paper.py cs    # as `run --dataset cs --backbone sgc`; or any dataset with classes

On another dataset it is `run --recipe paper`. The split is the command's own. The first weights are
other random numbers, which moves the figures by about a tenth of a point on CS.
"""

import sys
from typing import NamedTuple

import jax
import numpy as np
import optax
import scipy.sparse as sp

import redress_jax as rj


class Protocol(NamedTuple):
    shares: tuple[float, float, float]  # of the nodes for training, validation and test
    alpha: float
    warm_up: int
    fair_epochs: int
    reduction: str  # The paper sums its loss over the training nodes.


PAPER = {
    "cs": Protocol((0.05, 0.1, 0.85), alpha=0.1, warm_up=500, fair_epochs=40, reduction="sum"),
    "phy": Protocol((0.05, 0.1, 0.45), alpha=0.3, warm_up=500, fair_epochs=30, reduction="sum"),
}
ELSEWHERE = Protocol((0.2, 0.2, 0.6), alpha=10.0, warm_up=200, fair_epochs=100, reduction="mean")


def rows_summing_to_one(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(1 / np.maximum(matrix.sum(axis=1), 1e-30)) @ matrix)


def experiment(dataset: str = "generated", seed: int = 0) -> dict[str, dict[str, float]]:
    data = rj.load_dataset(dataset)
    protocol = PAPER.get(dataset, ELSEWHERE)
    size = len(data.labels)
    ends = np.floor(np.cumsum(protocol.shares) * size + 1e-6).astype(int)
    train, _, test, _ = map(np.sort, np.split(np.random.default_rng(seed).permutation(size), ends))

    # SGC is a linear layer on features that are propagated two hops, and the oracle is their
    # cosine. So they are propagated once, here, and only for the nodes that are needed.
    features = rows_summing_to_one(data.features) if sp.issparse(data.features) else data.features
    hop = rows_summing_to_one(data.adjacency + sp.eye_array(size))

    def two_hops(nodes: np.ndarray) -> jax.Array:
        rows = hop[nodes] @ hop @ features
        return jax.device_put(np.float32(rows.toarray() if sp.issparse(rows) else rows))

    train_features = two_hops(train)
    test_features = two_hops(test)
    oracle = rj.cosine_oracle(train_features).prepare(k=10)
    test_oracle = rj.cosine_oracle(test_features).prepare(k=10)

    def forward(params: dict, features: jax.Array, key: jax.Array | None = None) -> jax.Array:
        return features @ params["weights"] + params["bias"]

    def utility(logits: jax.Array, features: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(logits, data.labels[train]).mean()

    def fairness(logits: jax.Array, oracle: rj.Oracle) -> jax.Array:
        return rj.fairness_loss(logits, oracle, alpha=protocol.alpha, reduction=protocol.reduction)

    # The paper adds its weight decay to the gradient, which is not AdamW.
    optimiser = optax.chain(optax.add_decayed_weights(5e-6), optax.adam(0.01))
    step = rj.make_step(forward, utility, optimiser, fairness)
    key = jax.random.key(seed)  # SGC and the paper's loss draw nothing, so all steps share it.

    def train_for(epochs: int, gamma: float, params: dict, moments: optax.OptState) -> tuple:
        for _ in range(epochs):
            params, moments, _ = step(params, moments, train_features, oracle, gamma, key)
        return params, moments

    width, classes = features.shape[1], int(data.labels.max()) + 1
    first = jax.random.uniform(key, (width + 1, classes), minval=-1, maxval=1) / width**0.5
    params = {"weights": first[:-1], "bias": first[-1:]}
    warm = train_for(protocol.warm_up, 0.0, params, optimiser.init(params))

    figures = {}
    for name, gamma in (("vanilla", 0.0), ("redress", 1.0)):
        params, _ = train_for(protocol.fair_epochs, gamma, *warm)
        logits = forward(params, test_features)
        accuracy = (logits.argmax(axis=1) == data.labels[test]).mean()
        figures[name] = {
            "accuracy": float(accuracy),
            "ndcg": float(rj.ndcg(logits, test_oracle).mean()),
        }
    return figures


if __name__ == "__main__":
    for name, found in experiment(*sys.argv[1:2]).items():
        print(f"{name}: accuracy {found['accuracy']:.2%}, NDCG@10 {found['ndcg']:.2%}")
