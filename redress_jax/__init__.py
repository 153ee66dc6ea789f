"""Ranking-based individual fairness for graph models.

The names in `__all__` are the public API. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from redress_jax.errors import InputError
from redress_jax.version import __version__

if TYPE_CHECKING:
    from redress_jax.api.audit import audit
    from redress_jax.api.audit_result import AuditResult
    from redress_jax.api.distance import distance_oracle
    from redress_jax.api.estimators import FairClassifier, FairRegressor
    from redress_jax.api.predict import predict
    from redress_jax.api.repair import repair
    from redress_jax.api.repair_result import RepairResult
    from redress_jax.api.train import train
    from redress_jax.api.train_result import TrainResult
    from redress_jax.benchmark.compare import compare
    from redress_jax.benchmark.datasets import load_dataset
    from redress_jax.core.builders import (
        cosine_oracle,
        custom_oracle,
        jaccard_oracle,
        matrix_oracle,
    )
    from redress_jax.core.losses import fairness_loss, plus_loss, recall_loss
    from redress_jax.core.metrics import err, ndcg, peer_gap
    from redress_jax.core.oracles import Oracle
    from redress_jax.steering import steer

# Imported on first use, so that `redress-jax --help` does not wait for JAX.
_HOMES = {
    "AuditResult": "api.audit_result",
    "FairClassifier": "api.estimators",
    "FairRegressor": "api.estimators",
    "Oracle": "core.oracles",
    "RepairResult": "api.repair_result",
    "TrainResult": "api.train_result",
    "audit": "api.audit",
    "compare": "benchmark.compare",
    "cosine_oracle": "core.builders",
    "custom_oracle": "core.custom",
    "distance_oracle": "api.distance",
    "err": "core.metrics",
    "fairness_loss": "core.losses",
    "jaccard_oracle": "core.builders",
    "load_dataset": "benchmark.datasets",
    "matrix_oracle": "core.builders",
    "ndcg": "core.metrics",
    "peer_gap": "core.gap",
    "plus_loss": "core.plus",
    "predict": "api.predict",
    "recall_loss": "core.recall",
    "repair": "api.repair",
    "steer": "steering",
    "train": "api.train",
}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
