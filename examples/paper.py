"""The paper's method from the core alone: a warm-up, then its loss on the training nodes.

python examples/paper.py cora    # a dataset with classes; by default the generated graph
"""

import sys

import jax
import numpy as np
import optax

import redress_jax as rj


def experiment(dataset="generated", warm_up=200, fair_epochs=100, gamma=1.0):
    data = rj.load_dataset(dataset)
    graph, labels = data.graph, data.labels
    train, test = np.split(np.random.default_rng(0).permutation(len(labels)), [len(labels) // 5])
    two_hops = rj.propagate(graph, rj.propagate(graph, graph.nodes, False), False)
    oracle, test_oracle = (rj.cosine_oracle(two_hops).prepare(nodes=part) for part in (train, test))

    model, optimiser = rj.backbone("sgc", int(labels.max()) + 1), optax.adam(0.01)
    step = rj.make_step(
        lambda params, graph, key: model.apply(params, graph)[train],
        lambda logits, _: optax.softmax_cross_entropy_with_integer_labels(
            logits, labels[train]
        ).mean(),
        optimiser,
    )
    key = jax.random.key(0)  # SGC and the paper's loss draw nothing, so one key serves every step.
    params = model.init(key, graph)
    moments, found = optimiser.init(params), {}
    for name, epochs, weight in (("warm-up", warm_up, 0.0), ("redress", fair_epochs, gamma)):
        for _ in range(epochs):
            params, moments, _ = step(params, moments, graph, oracle, weight, key)
        logits = model.apply(params, graph)[test]
        accuracy, ndcg = logits.argmax(axis=1) == labels[test], rj.ndcg(logits, test_oracle)
        found[name] = {"accuracy": float(accuracy.mean()), "ndcg": float(ndcg.mean())}
    return found


if __name__ == "__main__":
    print(experiment(*sys.argv[1:2]))
