"""Learning the recommender on one graph: the best simple ranker, reordered within the budget."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from redress_jax.api.learners.plan import Learned, Plan
from redress_jax.api.models.inputs import Preprocessing
from redress_jax.api.models.link_data import LinkData
from redress_jax.api.models.model import RANKER, Model
from redress_jax.api.models.recommender import Recommender
from redress_jax.common import notices
from redress_jax.files.people.dataset import Dataset
from redress_jax.files.people.oracles import OracleOptions, SimilarityMeasure, build_similarity
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.recommendations import PARTNERS
from redress_jax.metrics.trace import Trace
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.peers.search import NoPeersError
from redress_jax.recommend import fitting
from redress_jax.recommend.figures import figures, usefulness
from redress_jax.recommend.links import HeldOut, split_links
from redress_jax.recommend.rankers import degree_product
from redress_jax.recommend.shortlists import Shortlists, make_shortlists
from redress_jax.report.offers import describe_recommender, group_offers
from redress_jax.report.sections import Description
from redress_jax.training.tasks.links import link_measure


class Fitted(NamedTuple):
    model: Recommender
    trace: Trace
    tried: dict[str, fitting.Tried]
    lists: dict[str, Shortlists]  # the "vanilla" and the "fair" ones
    test_scores: np.ndarray  # the ranker's, of the test's pairs


def learn(people: Dataset, plan: Plan) -> Learned:
    assert people.edges is not None
    options = plan.options
    measure = link_measure(options.utility)
    rng = np.random.default_rng(options.seed)
    whole = LinkData.of(people, people.edges)
    oracle = stored_oracle(people, plan)
    similarity = build_similarity(people, plan.oracle.suiting(people))
    training, validation, test = split_links(whole.links, rng)
    _note_size(whole)
    plan.announce(RANKER)

    fitted = fit(replace(whole, links=training), oracle, validation, test, plan, rng)

    # The report's peers are those of all links, as its audit's are.
    peers = whole.judging_peers(oracle, options.k)
    popular, popular_scores = make_shortlists(degree_product(training), training, test.pairs)
    useful = {
        side: usefulness(lists, test, fitted.test_scores, measure)
        for side, lists in fitted.lists.items()
    }
    useful["degrees"] = usefulness(popular, test, popular_scores, measure)
    rows = {
        name: figures(lists, useful[name], peers)
        for name, lists in (fitted.lists | {"degrees": popular}).items()
    }
    groups = group_offers(whole.people.group_columns, fitted.lists, test, training.is_two_sided)
    description = describe_recommender(
        fitted.model.choice.name, fitted.trace, fitted.tried, rows, groups, options
    )

    note = f"On {len(test.linked):,} held-out pairs and as many unlinked ones."
    by_chance = {} if measure == "hits" else {measure: 0.5}
    utilities = {
        side: UtilityFigures(note, {measure: useful[side].utility.value}, by_chance)
        for side in fitted.lists
    }
    inputs = Preprocessing.of(people, similarity, plan.edge_weight)
    audited = {side: lists.candidates[whole.rows] for side, lists in fitted.lists.items()}
    return as_learned(
        fitted=fitted,
        inputs=inputs,
        people=people,
        similarity=similarity,
        audited=audited,
        utilities=utilities,
        description=description,
        plan=plan,
    )


def fit(
    data: LinkData,
    oracle: OracleOptions,
    validation: HeldOut,
    test: HeldOut | None,
    plan: Plan,
    rng: np.random.Generator,
) -> Fitted:
    """`data` holds the training links. The `test` is scored, and decides nothing."""
    options = plan.options
    tried = fitting.try_rankers(data.links, validation, test, rng)
    choice = fitting.best_choice(tried)
    pairs = validation.pairs if test is None else np.vstack([validation.pairs, test.pairs])
    vanilla, scores = make_shortlists(choice.scorer(data.links), data.links, pairs)
    validation_scores, test_scores = np.split(scores, [len(validation.pairs)])

    peers = data.peers(oracle, options.k)
    if (peers < 0).all():
        raise NoPeersError
    measure = link_measure(options.utility)
    budget = fitting.Budget(options.max_utility_drop, options.max_narrowing, measure)
    judging_peers = data.judging_peers(oracle, options.k)
    steps = 0 if plan.is_vanilla else None
    fair, trace = fitting.fairest_lists(
        vanilla, peers, judging_peers, validation, validation_scores, budget, steps
    )
    model = Recommender(
        choice=choice,
        oracle=oracle,
        k=options.k,
        steps=trace.chosen.epoch,
        max_narrowing=options.max_narrowing,
        links=data.links.pattern.nnz,
    )
    return Fitted(model, trace, tried, {"fair": fair, "vanilla": vanilla}, test_scores)


def stored_oracle(people: Dataset, plan: Plan) -> OracleOptions:
    """The user's oracle in plain values, with any weights that judgements taught."""
    choice = plan.oracle.suiting(people)
    weights = None
    if choice.oracle_columns is not None:
        weights = build_similarity(people, choice).weights
    floor = choice.min_similarity and float(choice.min_similarity)
    return OracleOptions(choice.kind, weights, min_similarity=floor)


def similarity_of(data: LinkData, oracle: OracleOptions) -> SimilarityMeasure:
    """The oracle among the people of `data`, for an audit."""
    graph = data.links.pattern
    if data.links.is_two_sided:
        graph = sp.block_array([[None, graph], [graph.T, None]], format="csr")
    return build_similarity(data.people, oracle, graph)


def as_learned(
    fitted: Fitted,
    inputs: Preprocessing,
    people: Dataset,
    similarity: SimilarityMeasure,
    audited: dict[str, np.ndarray],
    utilities: dict[str, UtilityFigures],
    description: Description,
    plan: Plan,
) -> Learned:
    """`audited` has the vanilla and the fair candidates of `people`, best first."""
    offers = {
        side: Predictions(
            lists[:, :PARTNERS], "lists", utility=utilities[side], lead="overlap_gain"
        )
        for side, lists in audited.items()
    }
    if fitted.model.choice.name != "features" and fitted.model.oracle.kind == "jaccard":
        inputs = replace(inputs, features=0, encoder=None)  # Predicting needs no node table.
    return Learned(
        model=Model(plan.task, "lists", (), inputs, fitted.model),
        predictions=None,
        backbone=RANKER,
        measure=link_measure(plan.options.utility),
        vanilla_params=replace(fitted.model, steps=0).to_stored(),
        vanilla_epochs=0,
        trace=fitted.trace,
        people=people,
        similarity=similarity,
        test=None,
        fair=offers["fair"],
        vanilla=offers["vanilla"],
        description=description,
    )


def _note_size(data: LinkData) -> None:
    links = data.links
    if links.is_two_sided:
        size = f"There are {links.pattern.nnz:,} links with {links.shape[1]:,} items"
    else:
        size = f"The graph has {links.pattern.nnz // 2:,} undirected edges between people"
    alone = np.count_nonzero(links.person_degrees == 0)
    notices.note(f"{size}; {alone:,} people have none." if alone else f"{size}.")
