"""A user's NNX model as a linen module, so that training and storing know only one kind."""

import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from flax import nnx


class FromNNX(nn.Module):
    """The model's parameters and other state become linen's, named by their paths."""

    make: Callable[[nnx.Rngs, int], nnx.Module]  # from random streams and the features' width

    @nn.compact
    def __call__(self, graph: Any, training: bool = False) -> Any:
        # Outside `init`, only the structure is used, and the compiler drops the weights.
        key = self.make_rng("params") if self.is_initializing() else jax.random.key(0)
        made = self.make(nnx.Rngs(key), graph.nodes.shape[1])
        model = nnx.merge(*nnx.split(made), copy=True)  # A ready module must not change.
        kept = []
        for path, part in nnx.iter_graph(model):
            name = ".".join(map(str, path))
            if isinstance(part, nnx.RngKey) and training:
                part[...] = self.make_rng("dropout")
            elif isinstance(part, nnx.Param):
                part[...] = self.param(name, lambda _, first=part: first[...])
            elif isinstance(part, nnx.Variable) and not isinstance(part, nnx.RngState):
                kept.append((part, self.variable("state", name, lambda first=part: first[...])))
                part[...] = kept[-1][1].value
        (model.train if training else model.eval)()
        takes_flag = len(inspect.signature(model).parameters) > 1
        outputs = model(graph, training) if takes_flag else model(graph)
        if training and self.is_mutable_collection("state"):
            for part, variable in kept:
                variable.value = part[...]
        return outputs
