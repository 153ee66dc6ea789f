"""A model's figures on the test data, as results.json holds them, and their means over seeds."""

from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.metrics import intervals
from redress_jax.training.alternatives import treatment_figures
from redress_jax.training.scope import fairness_figures, is_rankable
from redress_jax.training.tasks.classification import Classification

Result = dict[str, Any]
AVERAGED = (
    *("utility", "ndcg", "err"),
    *("disagreement", "disagreement_ratio", "balanced_accuracy", "log_loss"),
    *("hits", "overlap_gain", "reach"),
)
# No budget changes these, so a list of budgets runs them once.
WITHOUT_BUDGET = ("vanilla", "early-stopped", "gfairhint", "same-classes", "degrees", "allocation")


def output_figures(trainer: Trainer, outputs: Any, seconds: float) -> Result:
    task = trainer.task
    scope = trainer.trial.scope(trainer.oracle, "test")
    figures = {"seconds": round(seconds, 2), "utility": task.utility(outputs, "test").value}
    if is_rankable(outputs):  # Scores that come from no embedding have no NDCG.
        figures |= fairness_figures(outputs, scope)
    figures["shuffled_ndcg"] = trainer.trial.shuffled_ndcg(trainer.oracle)
    figures |= treatment_figures(task, outputs, scope)
    if isinstance(task, Classification):
        probabilities = task.probabilities(outputs).astype(np.float32)
        figures["probability_ndcg"] = fairness_figures(probabilities, scope)["ndcg"]
    return figures


def model_figures(trainer: Trainer, model: Trained) -> Result:
    """With what it chose, and the figures of any vanilla model that it went on from."""
    figures = _own_figures(trainer, model)
    if model.reference is not None:
        if isinstance(trainer.task, Classification):
            figures["share_shift"] = _share_shift(trainer.task, model.reference, model)
        figures["reference"] = _own_figures(trainer, model.reference)
    if model.chosen:
        figures["chosen"] = model.chosen
    return figures


def _own_figures(trainer: Trainer, model: Trained) -> Result:
    figures = output_figures(trainer, model.outputs, model.seconds)
    if trainer.network.needs.is_variational:
        sampled = model.problem.outputs(model.params, jax.random.key(trainer.trial.seed))
        figures["sampled"] = fairness_figures(sampled, trainer.trial.scope(trainer.oracle, "test"))
    return figures


def _share_shift(task: Classification, old: Trained, new: Trained) -> float:
    """The most that a class's share of the test nodes moved."""
    test = task.parts["test"]

    def counts(model: Trained) -> np.ndarray:
        return np.bincount(task.decisions(model.outputs)[test], minlength=len(task.classes))

    return float(np.abs(counts(new) - counts(old)).max() / len(test))


class Model(NamedTuple):
    """A row of the table. It names a budget or a gamma only if the run had several."""

    name: str
    budget: float | None = None
    gamma: float | None = None

    def __str__(self) -> str:
        if self.gamma is not None:
            return f"{self.name} at gamma {self.gamma:g}"
        return self.name if self.budget is None else f"{self.name} at {self.budget:g}"


def by_model(results: list[Result], recipe: str) -> dict[Model, list[Result]]:
    """The figures of each seed, also of the models that stand beside a method in its results."""
    names_budget = _has_several(results, "max_utility_drop")
    names_gamma = _has_several(results, "gamma")
    groups: dict[Model, dict[int, Result]] = {}
    for result in results:
        budget = result["max_utility_drop"] if names_budget else None
        gamma = result["gamma"] if names_gamma else None
        models = {}
        if "reference" in result:
            models[Model(reference_name(result["method"], recipe))] = result["reference"]
        for name, figures in result.get("alternatives", {}).items():
            models[Model(name, None if name in WITHOUT_BUDGET else budget)] = figures
        models[Model(result["method"], budget, gamma)] = result
        for model, figures in models.items():
            groups.setdefault(model, {})[result["seed"]] = figures
    return {model: list(group.values()) for model, group in groups.items()}


def reference_name(method: str, recipe: str) -> str:
    """The method whose model this one goes on from."""
    if method == "gfairhint-redress":
        return "gfairhint"
    return "vanilla" if recipe == "tuned" else "early-stopped"


def _has_several(results: list[Result], key: str) -> bool:
    return len({result[key] for result in results} - {None}) > 1


def means(results: list[Result], recipe: str) -> list[Result]:
    """Each model's mean over seeds of each figure, with its 95% interval if there are several."""
    rows = []
    for model, group in by_model(results, recipe).items():
        row: Result = {
            "method": model.name,
            "max_utility_drop": model.budget,
            "gamma": model.gamma,
            "seeds": len(group),
        }
        bounds = {}
        for key in AVERAGED:
            if key in group[0]:
                estimate = intervals.mean(np.array([figures[key] for figures in group]))
                row[key] = estimate.value
                if estimate.interval:
                    bounds[key] = list(estimate.interval)
        rows.append(row | {"intervals": bounds})
    return rows
