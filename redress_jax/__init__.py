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
    from redress_jax.api.card_estimator import ScorecardClassifier
    from redress_jax.api.compare import compare
    from redress_jax.api.distance import distance_oracle
    from redress_jax.api.estimators import FairClassifier, FairRegressor
    from redress_jax.api.predict import predict
    from redress_jax.api.repair import repair
    from redress_jax.api.results import RepairResult, TrainResult
    from redress_jax.api.train import train
    from redress_jax.benchmark.datasets import load_dataset
    from redress_jax.core.builders import (
        cosine_oracle,
        custom_oracle,
        jaccard_oracle,
        matrix_oracle,
    )
    from redress_jax.core.graphs import propagate
    from redress_jax.core.losses import fairness_loss, plus_loss, recall_loss
    from redress_jax.core.metrics import err, ndcg, peer_gap
    from redress_jax.core.oracles import Oracle
    from redress_jax.core.recommenders import overlap, peer_loss
    from redress_jax.core.similarity import similarity_matrix
    from redress_jax.core.steering import steer
    from redress_jax.core.step import make_step
    from redress_jax.training.networks.backbones import backbone

# Each is imported on first use. So the core needs none of the analyst's libraries, and neither
# `redress-jax --help` nor a scorecard's prediction waits for JAX.
_MODULES = {
    "api.audit": ["audit"],
    "api.compare": ["compare"],
    "api.card_estimator": ["ScorecardClassifier"],
    "api.distance": ["distance_oracle"],
    "api.estimators": ["FairClassifier", "FairRegressor"],
    "api.predict": ["predict"],
    "api.repair": ["repair"],
    "api.audit_result": ["AuditResult"],
    "api.results": ["RepairResult", "TrainResult"],
    "api.train": ["train"],
    "benchmark.datasets": ["load_dataset"],
    "core.builders": ["cosine_oracle", "custom_oracle", "jaccard_oracle", "matrix_oracle"],
    "core.graphs": ["propagate"],
    "core.losses": ["fairness_loss", "plus_loss", "recall_loss"],
    "core.metrics": ["err", "ndcg", "peer_gap"],
    "core.oracles": ["Oracle"],
    "core.recommenders": ["overlap", "peer_loss"],
    "core.similarity": ["similarity_matrix"],
    "core.step": ["make_step"],
    "training.networks.backbones": ["backbone"],
    "core.steering": ["steer"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["InputError", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
