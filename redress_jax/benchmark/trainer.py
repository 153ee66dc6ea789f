"""One backbone on one trial under one recipe: the ways to train it.

Methods begin alike, with the paper's warm-up or with the vanilla model, so those are trained once.
"""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import optax

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.paper import Schedule
from redress_jax.benchmark.protocol import Trial
from redress_jax.core.gains import METRICS
from redress_jax.errors import InputError
from redress_jax.training.loop import Fit, Optimisation
from redress_jax.training.methods import Method, fit_fairness, fit_vanilla, limits_for, new_fit
from redress_jax.training.networks.network import choose_network
from redress_jax.training.procedures import train_at_fixed_weight
from redress_jax.training.settings import Setup, rate_for
from redress_jax.training.step import Loss, Problem, State, restarted
from redress_jax.training.task import output_width
from redress_jax.training.tasks.links import for_backbone
from redress_jax.training.tuning import tune_vanilla

# After vanilla, at a fixed weight. The paper's cells have from 15 to 600 fair epochs.
FIXED_WEIGHT_EPOCHS = 100


class Trained(NamedTuple):
    problem: Problem
    params: Any
    outputs: np.ndarray
    seconds: float  # of training and tuning, with a shared beginning counted in full
    chosen: dict[str, Any]  # what was chosen on validation data
    reference: "Trained | None" = None  # the vanilla model that it went on from
    fit: Fit | None = None  # unless it was trained at a fixed weight


class Trainer:
    def __init__(self, trial: Trial, backbone: Any, oracle: str, recipe: str = "paper") -> None:
        self.trial = trial
        self.oracle = oracle
        self.is_tuned = recipe == "tuned"
        self.network = choose_network(backbone, trial.task.kind, output_width(trial.task))
        self.task = for_backbone(trial.task, self.network.needs)
        if self.network.needs.oracle and self.task.kind == "embedding" and oracle == "custom":
            raise InputError("For links, `backbone='peer'` needs the oracle cosine or jaccard.")
        if self.network.needs.is_variational:  # The authors halve its link loss.
            self.task = replace(self.task, loss_scale=0.5)  # type: ignore[arg-type]
        self.features = trial.data.tuned_features if self.is_tuned else trial.data.features
        self.problem = self.problem_on(self.features)
        self.rate = rate_for(self.features)
        self.other_problems: dict[Any, tuple[Problem, float]] = {}  # that methods keep and share
        # Both are by the problem, which is kept beside them so that no other can get its id.
        self._vanillas: dict[int, Trained] = {}
        self._warm_ups: dict[tuple[int, int], tuple[Problem, State, float]] = {}

    def problem_on(self, features: Any) -> Problem:
        view = self.trial.view(self.oracle)
        graph = self.network.graph(features, self.trial.adjacency, oracle=view)
        return Problem(self.network, graph)

    def setup(
        self, options: RunOptions, fair_nodes: str, select_by: str | None = "ranking"
    ) -> Setup:
        """`select_by` is None for a method that picks no checkpoint or weight by its fairness."""
        validation_scope = None
        if fair_nodes == "train" and select_by is not None:
            validation_scope = self.trial.scope(self.oracle, "validation")
        return Setup(
            self.problem,
            self.task,
            self.trial.scope(self.oracle, fair_nodes, options.k),
            options.max_utility_drop,
            METRICS[options.metric],
            selects_by_ranking=select_by in ("ranking", None),
            validation_scope=validation_scope,
            rate=self.rate,
        )

    def vanilla(self, setup: Setup) -> Trained:
        """The model that budgets are held against: stopped early, and under `tuned` also tuned."""
        key = id(setup.problem)
        if key not in self._vanillas:
            self._vanillas[key] = self._train_vanilla(setup)
        return self._vanillas[key]

    def _train_vanilla(self, setup: Setup) -> Trained:
        started = time.perf_counter()
        start = new_fit(setup, self.trial.seed)
        chosen: dict[str, Any] = {}
        if self.is_tuned:
            fit, decay, utilities = tune_vanilla(setup, start, limits_for(setup.task))
            chosen["weight_decay"] = decay
            chosen["weight_decays_tried"] = [list(each) for each in utilities.items()]
        else:
            fit = fit_vanilla(setup, start, limits_for(setup.task))
        assert fit.vanilla is not None
        chosen["vanilla_epochs"] = fit.vanilla.epoch
        outputs = setup.problem.outputs(fit.params)
        seconds = time.perf_counter() - started
        return Trained(setup.problem, fit.params, outputs, seconds, chosen, fit=fit)

    def within_budget(self, setup: Setup, method: Method) -> Trained:
        """From vanilla, with the weight of the method's term steered."""
        vanilla = self.vanilla(setup)
        started = time.perf_counter()
        assert vanilla.fit is not None
        fit = fit_fairness(setup, method, vanilla.fit, limits_for(setup.task))
        chosen = vanilla.chosen | {"fair_epochs": fit.chosen.epoch, "gamma": fit.chosen.gamma}
        outputs = setup.problem.outputs(fit.params)
        seconds = vanilla.seconds + time.perf_counter() - started
        return Trained(setup.problem, fit.params, outputs, seconds, chosen, vanilla, fit)

    def at_weight(self, setup: Setup, term: Loss, gamma: float) -> Trained:
        """From vanilla, on its own loss plus `gamma * term`. The last epoch is the result."""
        vanilla = self.vanilla(setup)
        started = time.perf_counter()
        assert vanilla.fit is not None
        setup = replace(setup, weight_decay=vanilla.chosen.get("weight_decay"))
        optimisation = _at_constant_rate(setup, term)
        state = restarted(vanilla.fit.state, optimisation.objective.optimiser, vanilla.params)
        params = train_at_fixed_weight(optimisation, state, FIXED_WEIGHT_EPOCHS, gamma).params
        outputs = setup.problem.outputs(params)
        seconds = vanilla.seconds + time.perf_counter() - started
        return Trained(setup.problem, params, outputs, seconds, vanilla.chosen, vanilla)

    def on_schedule(self, setup: Setup, schedule: Schedule, term: Loss | None) -> Trained:
        """The paper's way: a warm-up on utility alone, and then so many epochs with the `term`."""
        state, warm_up_seconds = self._warm_up(setup, schedule.warmup_epochs)
        started = time.perf_counter()
        optimisation = _at_constant_rate(setup, term)
        state = train_at_fixed_weight(optimisation, state, schedule.fair_epochs, schedule.gamma)
        outputs = setup.problem.outputs(state.params)
        seconds = warm_up_seconds + time.perf_counter() - started
        return Trained(setup.problem, state.params, outputs, seconds, chosen={})

    def _warm_up(self, setup: Setup, epochs: int) -> tuple[State, float]:
        key = (id(setup.problem), epochs)
        if key not in self._warm_ups:
            started = time.perf_counter()
            state = new_fit(setup, self.trial.seed).state
            state = train_at_fixed_weight(_at_constant_rate(setup, None), state, epochs)
            self._warm_ups[key] = setup.problem, state, time.perf_counter() - started
        _, state, seconds = self._warm_ups[key]
        return state, seconds


def _at_constant_rate(setup: Setup, term: Loss | None) -> Optimisation:
    return Optimisation(setup.problem, setup.objective(term), optax.constant_schedule(setup.rate))
