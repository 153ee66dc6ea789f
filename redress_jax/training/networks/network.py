"""A Flax module as a model that can be fitted: one of the backbones, or a user's own."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from jax import Array

from redress_jax.common.own_parts import check_arguments, choose_part, describe_part
from redress_jax.core.graphs import dense_features, ordinary_graph
from redress_jax.errors import InputError
from redress_jax.training.networks.backbones import BACKBONES, Backbone, Needs
from redress_jax.training.networks.peer import PeerClassifier, PeerEmbedding

# The backbones of `train` and `compare`: those that need only a graph, and `peer`.
NETWORKS: dict[str, dict[str, Callable[..., Backbone]]] = {
    "node": {**BACKBONES["node"], "peer": PeerClassifier},
    "link": {**BACKBONES["link"], "peer": PeerEmbedding},
}
EMBEDDING_WIDTH = 32  # that of the paper's link GCN
# A user's NNX module is first made only to check it, before the features' width is known.
TRIAL_FEATURES = 64
STATE = "module state"  # among the parameters: the module's other collections, if it has any
_NOT_STATE = ("params", "penalties", "intermediates")


@dataclass(frozen=True)
class Network:
    name: str
    module: nn.Module

    @property
    def needs(self) -> Needs:
        return getattr(self.module, "needs", Needs())

    def graph(
        self, features: Any, adjacency: sp.csr_array, capacity: int = 0, oracle: Any = None
    ) -> jraph.GraphsTuple:
        """The module's input. One that needs the oracle gets its `OracleFeatures`."""
        return self.module.inputs(features, adjacency, capacity, oracle)

    def init(self, key: Array, inputs: jraph.GraphsTuple) -> Any:
        return self.module.init(key, inputs, False)["params"]

    def apply(
        self, params: Any, inputs: jraph.GraphsTuple, key: Array | None = None
    ) -> tuple[Array, Any]:
        outputs, sown = self._run(params, inputs, key, mutable=key is not None or "penalties")
        return outputs, sum(jax.tree.leaves(sown.get("penalties")))

    def state_after(self, params: Any, inputs: jraph.GraphsTuple, key: Array) -> dict[str, Any]:
        """The part of `params` that a training pass sets, such as a batch norm's statistics."""
        if STATE not in params:
            return {}
        changed = self._run(params, inputs, key, mutable=True)[1]
        state = {name: changed[name] for name in params[STATE]}
        return {STATE: jax.tree.map(lambda leaf: leaf.astype(jnp.float32), state)}

    def stored_logits(self, params: Any, inputs: jraph.GraphsTuple) -> np.ndarray:
        """For a `peer` classifier: what the graph's own nodes pass on to their peers."""
        _, sown = self._run(params, inputs, None, mutable="intermediates")
        return np.asarray(sown["intermediates"]["stored"][0])

    def _run(self, params: Any, inputs: Any, key: Array | None, mutable: bool | str) -> Any:
        variables = {"params": {name: each for name, each in params.items() if name != STATE}}
        variables |= jax.lax.stop_gradient(params.get(STATE, {}))
        streams = {} if key is None else {"noise": key, "dropout": key}
        # Accelerators round products by default, which would flip decisions between devices.
        with jax.default_matmul_precision("highest"):
            return self.module.apply(
                variables, inputs, key is not None, rngs=streams, mutable=mutable
            )

    def identity(self) -> str:
        """A text that changes if the module's fields do."""
        return repr(self.to_json())

    def to_json(self) -> dict[str, Any]:
        # Every field is stored, so that a release with other defaults builds the same network.
        names = [
            field.name for field in fields(self.module) if field.name not in ("parent", "name")
        ]
        return {"name": self.name, "fields": {name: getattr(self.module, name) for name in names}}


@dataclass(frozen=True)
class OwnNetwork(Network):
    """A user's module. It gets an ordinary graph, and may return one with the outputs as nodes."""

    width: int  # of the outputs that the task needs; 0 for any
    source: Any  # as the user made it

    # By identity, because a module's fields may be lists or arrays, which have no hash.
    def __hash__(self) -> int:
        return id(self.module)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnNetwork) and (id(other.module), other.width) == (
            id(self.module),
            self.width,
        )

    @property
    def needs(self) -> Needs:
        return Needs(allows_padding=False)

    def graph(
        self, features: Any, adjacency: sp.csr_array, capacity: int = 0, oracle: Any = None
    ) -> jraph.GraphsTuple:
        return ordinary_graph(dense_features(features), adjacency)

    def init(self, key: Array, inputs: jraph.GraphsTuple) -> Any:
        # Adam's small steps would round away in half precision, which NumPy cannot store either.
        return jax.tree.map(lambda leaf: leaf.astype(jnp.float32), self._variables(key, inputs))

    def _variables(self, key: Array, inputs: jraph.GraphsTuple) -> Any:
        variables = nn.unbox(self.module.init(key, inputs, False))
        state = {name: each for name, each in variables.items() if name not in _NOT_STATE}
        if "params" not in variables:
            raise InputError("Your `backbone` has no parameters to train.")
        if not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in jax.tree.leaves(state)):
            raise InputError("Your `backbone` may keep only floating-point numbers as its state.")
        return dict(variables["params"]) | ({STATE: state} if state else {})

    def _run(self, params: Any, inputs: Any, key: Array | None, mutable: bool | str) -> Any:
        """The module gets its parameters in the types that it made them in."""
        made = jax.eval_shape(self._variables, jax.random.key(0), inputs)
        params = jax.tree.map(lambda leaf, like: leaf.astype(like.dtype), params, made)
        return super()._run(params, inputs, key, mutable)

    def apply(
        self, params: Any, inputs: jraph.GraphsTuple, key: Array | None = None
    ) -> tuple[Array, Any]:
        outputs, penalty = super().apply(params, inputs, key)
        outputs = outputs.nodes if isinstance(outputs, jraph.GraphsTuple) else outputs
        size = len(inputs.nodes)
        shape = tuple(getattr(outputs, "shape", []))
        if len(shape) != 2 or shape != (size, self.width or max(shape[1], 2)):
            raise InputError(
                f"Your `backbone` must return a row of {self.width or 'at least 2'} outputs for "
                f"each of the {size:,} nodes, but returns {shape or type(outputs).__name__}."
            )
        return outputs.astype(jnp.float32), penalty

    def identity(self) -> str:
        return describe_part(self.source)

    def to_json(self) -> dict[str, Any]:
        """Only a description, to recognise the module by. No code is stored."""
        plain = bool | int | float | str
        stated = {k: v for k, v in super().to_json()["fields"].items() if isinstance(v, plain)}
        return {"name": "own", "fields": {"class": type(self.source).__name__, "with": str(stated)}}


def choose_network(backbone: Any, kind: str, width: int = 0) -> Network:
    """From a name, a Flax module, or a class or function that makes one from the width.

    `kind` is that of the predictions, and `width` their number, or 0 for an embedding.
    """
    name, own = _choose_part(backbone, kind)
    if own is not None:
        return _own_network(name, own, width)
    if kind == "embedding":
        return Network(name, NETWORKS["link"][name]())
    return Network(name, NETWORKS["node"][name](width))


def backbone_name(backbone: Any, kind: str) -> str:
    return _choose_part(backbone, kind)[0]


def _choose_part(backbone: Any, kind: str) -> tuple[str, Any]:
    level = "link" if kind == "embedding" else "node"
    others = {name for names in NETWORKS.values() for name in names} - set(NETWORKS[level])
    if isinstance(backbone, str) and backbone.lower() in others:
        raise InputError(
            f"The backbone {backbone!r} does not serve the {level} task. "
            f"Choose from {', '.join(NETWORKS[level])}."
        )
    return choose_part("backbone", backbone, NETWORKS[level])


def _own_network(name: str, given: Any, width: int) -> OwnNetwork:
    # Some releases of Flax cannot import NNX, so only a user who has done so gets it here.
    nnx: Any = sys.modules.get("flax.nnx")
    kinds = (nn.Module, nnx.Module) if nnx else (nn.Module,)

    def make(rngs: Any, in_features: int) -> Any:
        if isinstance(given, kinds):
            return given
        return _call_maker(given, width or EMBEDDING_WIDTH, rngs=rngs, in_features=in_features)

    try:
        made = make(nnx and nnx.Rngs(0), TRIAL_FEATURES)
    except (TypeError, ValueError, AttributeError) as error:
        made = error
    if not isinstance(made, kinds):
        raise InputError(
            "`backbone` must be a Flax module, or make one from the number of outputs and any "
            f"`in_features` and `rngs`, but {name} gave {made!r:.200}."
        )
    if isinstance(made, nn.Module):
        check_arguments("backbone", made.__call__, "graph", "training")
        return OwnNetwork(name, made, width, made)
    from redress_jax.training.networks.from_nnx import FromNNX

    return OwnNetwork(name, FromNNX(make), width, made)


def _call_maker(maker: Any, outputs: int, **offered: Any) -> Any:
    """It gets those of `offered` that it names. Its first other parameter gets `outputs`."""
    is_linen = inspect.isclass(maker) and issubclass(maker, nn.Module)
    if is_linen:  # It finds its input's width by itself.
        return maker(outputs)
    parameters = inspect.signature(maker.__init__ if inspect.isclass(maker) else maker).parameters
    names = [name for name in parameters if name != "self"]
    keywords = {name: value for name, value in offered.items() if name in names}
    others = [name for name in names if name not in keywords]
    if others and names[0] != others[0]:
        return maker(**keywords, **{others[0]: outputs})
    return maker(outputs, **keywords)
