"""What it takes to repeat a run: its whole recipe, and the software and device that ran it."""

import os
import platform
from importlib.metadata import version
from typing import Any

import jax

from redress_jax.benchmark import methods, weight_search
from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.protocol import node_shares
from redress_jax.benchmark.trainer import FIXED_WEIGHT_EPOCHS, Trainer
from redress_jax.training import methods as shared_methods
from redress_jax.training.task import usual_weight_decay
from redress_jax.training.tasks import links
from redress_jax.training.terms import ANCHORS, anchors_for
from redress_jax.training.tuning import weight_decays
from redress_jax.version import __version__

PACKAGES = ("jax", "jaxlib", "flax", "optax", "numpy", "scipy")


def whole_recipe(trainer: Trainer, options: RunOptions) -> dict[str, Any]:
    """Every setting of training. What it leaves to validation data is in each result's `chosen`."""
    data = trainer.trial.data
    if options.is_tuned:
        decays = list(weight_decays(trainer.task))
        alphas = methods.ALPHAS if options.gamma is None else methods.ALPHAS[:1]
        redress: dict[str, Any] = {
            "alphas": list(alphas) if options.alpha is None else [options.alpha],
            "anchors": ANCHORS,
            "reduction": "mean",
        }
    else:
        decays = [usual_weight_decay(trainer.task)]
        redress = {
            "alphas": [options.schedule.alpha],
            "anchors": anchors_for(trainer.trial.count(options.fair_nodes or "train")),
            "reduction": "sum" if options.is_papers else "mean",
            "warmup_epochs": options.schedule.warmup_epochs,
            "fair_epochs": options.schedule.fair_epochs,
        }
    limits = shared_methods.limits_for(trainer.task)
    return {
        "name": options.recipe,
        "features": data.describe_features(options.recipe),
        "split": _split(trainer),
        "network": trainer.network.to_json(),
        "optimiser": "Adam, with weight decay added to the gradient",
        "learning_rate": trainer.rate,
        "weight_decays": decays,
        "max_vanilla_epochs": limits.vanilla,
        "patience": limits.patience,
        "steered_epochs": limits.fair,
        "fixed_weight_epochs": FIXED_WEIGHT_EPOCHS,
        "redress": redress,
        "inform_weights": list(weight_search.INFORM_WEIGHTS),
        "pfr_weights": list(weight_search.PFR_WEIGHTS),
        "weight_bisections": weight_search.BISECTIONS,
    }


def _split(trainer: Trainer) -> Any:
    """The shares of the edges or nodes for training, validation and test."""
    data = trainer.trial.data
    if data.task == "link":
        return list(links.SHARES)
    return list(node_shares(data.dataset)) if data.dataset.splits is None else "given"


def environment() -> dict[str, Any]:
    versions = {"redress_jax": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in PACKAGES}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    device = jax.devices()[0]
    return {
        "versions": versions,
        "device": {
            "platform": device.platform,
            "kind": device.device_kind,
            "count": jax.device_count(),
            "cpu_cores": cores,
        },
    }
