"""A researcher's own backbone and method, beside `plus`. In this folder, either of these runs it:

python own_parts.py
redress-jax run --backbone own_parts:JraphGCN --method plus,own_parts:pull --select-by disagreement
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import pandas as pd

import redress_jax as rj


class JraphGCN(nn.Module):
    """Made from the number of outputs, and called with an ordinary GraphsTuple."""

    outputs: int

    @nn.compact
    def __call__(self, graph: jraph.GraphsTuple, training: bool) -> jax.Array:
        hidden = jraph.GraphConvolution(nn.Dense(32), add_self_edges=True)(graph).nodes
        hidden = nn.Dropout(0.3, deterministic=not training)(nn.relu(hidden))
        graph = graph._replace(nodes=hidden)
        return jraph.GraphConvolution(nn.Dense(self.outputs), add_self_edges=True)(graph).nodes


def pull(outputs: jax.Array, oracle: rj.Oracle, key: jax.Array) -> jax.Array:
    """A method is a fairness loss. This one pulls each node's direction towards its peers'."""
    peers, similarities = oracle.peers(k=10)
    unit = outputs * jax.lax.rsqrt(jnp.square(outputs).sum(axis=1, keepdims=True) + 1e-12)
    return (similarities * jnp.square(unit[:, None] - unit[peers]).sum(axis=2)).mean()


def experiment() -> pd.DataFrame:
    # Pulling peers together aims at their decisions, so that figure picks the checkpoints.
    return rj.compare(backbone=JraphGCN, method=["plus", pull], select_by="disagreement")


if __name__ == "__main__":
    figures = ["utility", "disagreement", "reference_utility", "reference_disagreement"]
    print(experiment().set_index("method")[figures].to_string())
