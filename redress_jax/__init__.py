"""Ranking-based individual fairness for graph models.

The names in `__all__` are the public API. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redress_jax.errors import InputError
from redress_jax.version import __version__

if TYPE_CHECKING:
    from redress_jax.core.builders import cosine_oracle, jaccard_oracle, matrix_oracle
    from redress_jax.core.gap import peer_gap
    from redress_jax.core.losses import fairness_loss
    from redress_jax.core.metrics import err, ndcg
    from redress_jax.core.oracles import Oracle
    from redress_jax.core.recall import recall_loss
    from redress_jax.workflows.audit import audit
    from redress_jax.workflows.predict import predict
    from redress_jax.workflows.repair import repair
    from redress_jax.workflows.train import train

# Imported on first use, so that `redress-jax --help` does not wait for JAX.
_HOMES = {
    "Oracle": "core.oracles",
    "audit": "workflows.audit",
    "cosine_oracle": "core.builders",
    "err": "core.metrics",
    "fairness_loss": "core.losses",
    "jaccard_oracle": "core.builders",
    "matrix_oracle": "core.builders",
    "ndcg": "core.metrics",
    "peer_gap": "core.gap",
    "predict": "workflows.predict",
    "recall_loss": "core.recall",
    "repair": "workflows.repair",
    "train": "workflows.train",
}

__all__ = [
    "InputError",
    "Oracle",
    "__version__",
    "audit",
    "cosine_oracle",
    "err",
    "fairness_loss",
    "jaccard_oracle",
    "matrix_oracle",
    "ndcg",
    "peer_gap",
    "predict",
    "recall_loss",
    "repair",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
