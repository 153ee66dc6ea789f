"""How the benchmark trains the methods that bring a fairness term, under either recipe."""

from dataclasses import replace

from redress_jax.benchmark.options import RunOptions
from redress_jax.benchmark.trainer import Trained, Trainer
from redress_jax.core.gains import PAPER_ERR
from redress_jax.training.fairness.classes import rank_logits, rank_logits_and_agree
from redress_jax.training.fairness.plus import choose_algorithm
from redress_jax.training.methods import PLUS, Method, algorithm_of, limits_for, reference_of
from redress_jax.training.settings import Setup
from redress_jax.training.step import Loss
from redress_jax.training.terms import ANCHORS, RedressTerm, anchors_for

# Steering sets the weight of the paper's loss, which leaves its steepness to choose. These are the
# default of `fairness_loss`, and the value within `plus_loss`.
ALPHAS = (10.0, 80.0)


def vanilla(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """Utility alone. Under `paper`, for as many epochs as `redress` gets."""
    if options.is_tuned:
        return trainer.vanilla(setup)
    return trainer.on_schedule(setup, options.schedule, None)


def early_stopped(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    return trainer.vanilla(setup)


def plus(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    method = PLUS
    if not options.recall:
        method = sampled_redress(ALPHAS[0])
    elif options.is_tuned and choose_algorithm(setup) is rank_logits:
        method = PLUS._replace(algorithm=rank_logits_and_agree)
    return from_vanilla(trainer, setup, options, method)


def redress(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """The paper's loss: on the paper's schedule, or under `tuned` from vanilla."""
    if options.is_tuned:
        return redress_from_vanilla(trainer, setup, options)
    schedule = options.schedule
    term = RedressTerm(
        setup.scope, schedule.alpha, setup.metric, anchors=anchors_for(setup.scope.size)
    )
    if options.is_papers:
        # The paper sums over its training nodes. Among other nodes, the loss is as strong.
        scale = float(trainer.trial.count("train"))
        metric = PAPER_ERR if options.metric == "err" else setup.metric
        term = replace(term, scale=scale, metric=metric)
    return trainer.on_schedule(setup, schedule, term)


def redress_from_vanilla(trainer: Trainer, setup: Setup, options: RunOptions) -> Trained:
    """At the given gamma, or else steered at each of `ALPHAS`, of which the fairer is kept."""
    if options.gamma is not None:
        alpha = ALPHAS[0] if options.alpha is None else options.alpha
        return from_vanilla(trainer, setup, options, sampled_redress(alpha))

    models = {}
    fairness = {}
    for alpha in ALPHAS if options.alpha is None else [options.alpha]:
        model = trainer.within_budget(setup, sampled_redress(alpha))
        assert model.fit is not None
        models[alpha] = model
        fairness[alpha] = model.fit.chosen.fairness
    alpha = max(fairness, key=lambda each: fairness[each])
    seconds = total_seconds(list(models.values()))
    return models[alpha]._replace(seconds=seconds, chosen=models[alpha].chosen | {"alpha": alpha})


def sampled_redress(alpha: float) -> Method:
    """The paper's loss on random anchors, which takes time linear in the number of nodes."""

    def make_term(setup: Setup) -> Loss:
        return RedressTerm(setup.scope, alpha, setup.metric, anchors=ANCHORS)

    return Method("redress", make_term)


def from_vanilla(trainer: Trainer, setup: Setup, options: RunOptions, method: Method) -> Trained:
    """Any method's term: at the given gamma, or else steered within the budget."""
    if options.gamma is None:
        return trainer.within_budget(setup, method)
    fit = trainer.vanilla(setup).fit
    assert fit is not None
    term = algorithm_of(method, setup, reference_of(setup, fit, limits_for(setup.task))).term
    return trainer.at_weight(setup, term, options.gamma)


def total_seconds(models: list[Trained]) -> float:
    """Of training them all, with a vanilla model that they share counted once."""
    shared = models[0].reference.seconds if models[0].reference else 0.0
    return shared + sum(model.seconds - shared for model in models)
