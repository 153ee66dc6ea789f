"""One backbone and oracle on one trial: fitting methods, and testing them."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.protocol import Trial
from redress_jax.core.gains import METRICS, PAPER_ERR
from redress_jax.errors import InputError
from redress_jax.training.loop import Fit, Method, fit
from redress_jax.training.methods import Goal, rate_for
from redress_jax.training.networks.network import choose_network
from redress_jax.training.scope import fairness_figures, is_rankable
from redress_jax.training.step import Problem
from redress_jax.training.task import output_width
from redress_jax.training.tasks.classification import Classification
from redress_jax.training.tasks.comparison import treatment_figures
from redress_jax.training.tasks.links import for_backbone


class Trained(NamedTuple):
    problem: Problem
    fit: Fit
    outputs: np.ndarray
    seconds: float  # of training and tuning, with a shared phase counted in full
    first_seconds: float  # of the first phase
    tuning: dict[str, Any] | None = None  # what a baseline tried on validation data


class Trainer:
    def __init__(self, trial: Trial, backbone: Any, oracle: str) -> None:
        self.network = choose_network(backbone, trial.task.kind, output_width(trial.task))
        self.trial = trial
        self.oracle = oracle
        self.task = for_backbone(trial.task, self.network.needs)
        if self.network.needs.oracle and self.task.kind == "embedding" and oracle == "custom":
            raise InputError("For links, `backbone='peer'` needs the oracle cosine or jaccard.")
        self.is_variational = self.network.needs.is_variational
        if self.is_variational:  # The authors halve its link loss.
            self.task = replace(self.task, loss_scale=0.5)  # type: ignore[arg-type]
        self.problem = self.problem_on(trial.data.features)
        self._rate = rate_for(trial.data.features)
        self._first_phases: dict[Any, tuple[Fit, float]] = {}

    def problem_on(self, features: Any) -> Problem:
        view = self.trial.view(self.oracle)
        return Problem(
            self.network, self.network.graph(features, self.trial.adjacency, oracle=view)
        )

    def goal(self, options: RunOptions, fair_nodes: str, *, is_scheduled: bool) -> Goal:
        oracle, metric = options.cell.oracle, METRICS[options.metric]
        scope = self.trial.scope(oracle, fair_nodes, options.k)
        goal = Goal(self.task, scope, options.max_utility_drop, metric, rate=self._rate)
        if not is_scheduled:
            judged = self.trial.scope(oracle, "validation") if fair_nodes == "train" else None
            return replace(goal, judged=judged)
        schedule = options.schedule
        if options.is_papers:
            # The paper sums over its training nodes. Among other nodes, the loss is as strong.
            schedule = schedule._replace(scale=float(self.trial.count("train")))
            metric = PAPER_ERR if options.metric == "err" else metric
        return replace(goal, metric=metric, schedule=schedule)

    def fairness_name(self, options: RunOptions) -> str:
        name = self.goal(options, options.fair_nodes or "all", is_scheduled=False).fairness.name
        return name.format(metric=f"{options.metric.upper()}@{options.k}")

    def train(self, method: Method, problem: Problem | None = None) -> Trained:
        """Every method begins without a fairness term, so equal beginnings are trained once."""
        known, seed = self._first_phases, self.trial.seed
        if problem is not None and problem.model == self.network:  # The features are others.
            known = {}
        problem = problem or self.problem
        first = method(problem, None)[0]
        if (key := (problem.model, first.epochs, type(first.control))) not in known:
            started = time.perf_counter()
            begun = fit(problem, lambda *_: [first], seed=seed)
            known[key] = begun, time.perf_counter() - started
        (begun, first_seconds), started = known[key], time.perf_counter()
        fitted = fit(problem, method, seed=seed, resume=begun)
        seconds = first_seconds + time.perf_counter() - started
        return Trained(problem, fitted, problem.outputs(fitted.params), seconds, first_seconds)

    def result(self, trained: Trained) -> dict[str, Any]:
        """Every figure of a result, on the test part."""
        problem, fitted, _, seconds, first_seconds, tuning = trained
        result = self._model_figures(problem, fitted.params, seconds)
        if fitted.vanilla is None or len(fitted.checks) == 1:
            return result | ({"chosen": tuning} if tuning else {})
        chosen = {
            "vanilla_epochs": fitted.vanilla.epoch,
            "fair_epochs": fitted.chosen.epoch,
            "gamma": fitted.chosen.gamma,
        }
        reference = self._model_figures(problem, fitted.vanilla.params, first_seconds)
        if isinstance(task := self.task, Classification):
            old, new = (
                np.bincount(task.decisions(each)[task.parts["test"]], minlength=len(task.classes))
                for each in (problem.outputs(fitted.vanilla.params), trained.outputs)
            )
            result["share_shift"] = float(np.abs(new - old).max() / old.sum())
        return result | {"reference": reference, "chosen": chosen | (tuning or {})}

    def figures(self, outputs: Any, seconds: float) -> dict[str, Any]:
        """Scores that come from no embedding have no NDCG."""
        scope = self.trial.scope(self.oracle, "test")
        return {
            "seconds": round(seconds, 2),
            "utility": self.task.utility(outputs, "test").value,
            **(fairness_figures(outputs, scope) if is_rankable(outputs) else {}),
            "shuffled_ndcg": self.trial.shuffled_ndcg(self.oracle),
            **treatment_figures(self.task, outputs, scope),
        }

    def _model_figures(self, problem: Problem, params: Any, seconds: float) -> dict[str, Any]:
        figures = self.figures(problem.outputs(params), seconds)
        if self.is_variational:
            sampled = problem.outputs(params, jax.random.key(self.trial.seed))
            figures["sampled"] = fairness_figures(sampled, self.trial.scope(self.oracle, "test"))
        return figures
