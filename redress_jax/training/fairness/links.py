"""Fair link prediction: peers should be offered like partners, or at least lie close."""

import jax
import numpy as np

from redress_jax.metrics.recommendations import Offers
from redress_jax.training.budget import Bound
from redress_jax.training.fairness.parts import Algorithm, Reference, Selection
from redress_jax.training.networks.peer import search_dials
from redress_jax.training.scope import make_judge
from redress_jax.training.settings import Setup
from redress_jax.training.step import Loss
from redress_jax.training.tasks.link_losses import KeptScoresLoss, ListGapRatio
from redress_jax.training.tasks.links import LinkPrediction, sampled_peers
from redress_jax.training.terms import PlusTerm

# The link loss is easily overpowered, so gamma starts low. The ranking terms are the stronger ones.
RANKING_GAMMA = 0.002
CORRELATION_GAMMA = 0.02


def rank_embeddings(setup: Setup, vanilla: Reference) -> Algorithm:
    """`plus_loss` on the embeddings, which raises their NDCG."""
    term = PlusTerm(setup.scope, setup.metric)
    return Algorithm(term, _link_losses(setup, vanilla), RANKING_GAMMA)


def correlate_link_scores(setup: Setup, vanilla: Reference) -> Algorithm:
    """Make the scores that two peers give to everybody correlate."""
    return Algorithm(ListGapRatio(setup.scope), _link_losses(setup, vanilla), CORRELATION_GAMMA)


def search_smoothing(setup: Setup, vanilla: Reference) -> Algorithm:
    """For `peer`: take no gradient, and search how far to smooth directions over peers.

    The loss and gamma serve the methods that bring a term of their own.
    """
    term = ListGapRatio(setup.scope)
    return Algorithm(term, [setup.task.loss()], CORRELATION_GAMMA, search=search_dials)


def _link_losses(setup: Setup, vanilla: Reference) -> list[Loss]:
    """Where utility peaks early, any further epoch loses it. Then vanilla's scores are held."""
    task = _links(setup)
    is_present = np.arange(len(vanilla.outputs)) < task.size
    held = KeptScoresLoss(jax.device_put(vanilla.outputs), jax.device_put(is_present))
    return [task.loss(), held]


def select_by_ranking(setup: Setup, vanilla: Reference) -> Selection:
    return Selection("{metric}", make_judge(setup.judged, None, setup.metric))


def select_by_overlap_gain(setup: Setup, vanilla: Reference) -> Selection:
    task = _links(setup)
    peers = sampled_peers(setup.judged)
    last_outputs = vanilla.outputs
    last_offers = task.offers(vanilla.outputs, "validation", peers)
    vanilla_offers = last_offers

    def offers(outputs: np.ndarray) -> Offers:
        """The judge and the bound ask about the same outputs in turn, and ranking is slow."""
        nonlocal last_outputs, last_offers
        if outputs is not last_outputs:
            last_outputs = outputs
            last_offers = task.offers(outputs, "validation", peers)
        return last_offers

    def is_broad(outputs: np.ndarray) -> bool:
        narrowing = offers(outputs).breadth.narrowing_from(vanilla_offers.breadth)
        return narrowing <= setup.max_narrowing

    def make_bounds() -> list[Bound]:
        # Popularity alone holds AUC up while recommendations get worse, so Hits@50 is held too.
        allowance = setup.max_utility_drop / 100
        hits = Bound.on(lambda outputs: offers(outputs).hits, vanilla_offers.hits, allowance)
        return [hits, Bound.passing(is_broad)]

    return Selection("overlap gain", lambda outputs: offers(outputs).overlap_gain, make_bounds)


def _links(setup: Setup) -> LinkPrediction:
    assert isinstance(setup.task, LinkPrediction)
    return setup.task
