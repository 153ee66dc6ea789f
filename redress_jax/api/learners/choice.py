"""Which learner `train` uses, and the refusal of keywords that this learner would ignore.

| given                                               | learner                            |
|-----------------------------------------------------|------------------------------------|
| a label, and the backbone scorecard or a tolerance  | `scorecard`                        |
| a label, a table that is not too wide, and no edges | `boosting`                         |
| links, an oracle that the ranker can find again     | `recommender`, also over time      |
| anything else, or the name of a network             | `network`, or `over_time`          |
"""

from typing import Any

from redress_jax.api.learners import (
    boosting,
    network,
    over_time,
    recommender,
    recommender_over_time,
    scorecard,
)
from redress_jax.api.learners.plan import Learner, Plan
from redress_jax.api.models import link_data
from redress_jax.api.models.boosting import BOOSTING, MAX_WORK, suits_table_models
from redress_jax.api.models.card_model import SCORECARD
from redress_jax.api.models.model import RANKER
from redress_jax.errors import InputError
from redress_jax.files.edges.sides import has_two_kinds
from redress_jax.files.people.dataset import Dataset

TABLE_TASKS = ("classification", "regression")
NON_NETWORK_METHODS = ("plus", "vanilla")  # The others bring a network's loss.


def table_backbone(backbone: Any) -> str | None:
    """The name of `backbone`, if it is one that reads a table and no graph."""
    name = backbone.lower() if isinstance(backbone, str) else None
    return name if name in (BOOSTING, SCORECARD) else None


def choose_learner(people: Dataset, plan: Plan) -> Learner:
    """Boosting is the default wherever it can serve, and may give way to a scorecard."""
    card = plan.card
    named = table_backbone(plan.options.backbone)
    if plan.options.backbone is None and card.tolerance is not None:
        named = SCORECARD
    is_table = (
        people.edges is None
        and plan.task in TABLE_TASKS
        and plan.options.method_name in NON_NETWORK_METHODS
    )
    if card.tolerance is not None and not (named == SCORECARD and is_table):
        raise InputError("`tolerance` needs the backbone scorecard, which takes no `edges`.")
    if named and not is_table:
        raise InputError(f"`backbone={named!r}` takes a `label`, and the method plus or vanilla.")
    if named == SCORECARD:
        if card.max_odds_ratio is not None:
            raise InputError("`max_odds_ratio` bounds a layer, and a scorecard alone has none.")
        return scorecard.learn

    suits = is_table and suits_table_models(people.features, scorecard.classes_of(people), MAX_WORK)
    if named and not suits:
        raise InputError(
            f"`backbone='boosting'` takes up to {MAX_WORK:,} dense features, divided by any number "
            "of classes above two."
        )
    if suits and (named or plan.options.backbone is None):
        return boosting.learn
    for keyword in ("monotone", "max_odds_ratio"):
        if getattr(card, keyword) is not None:
            raise InputError(f"`{keyword}` is for a table, with no `edges` and no network.")
    is_timed = plan.timing.edge_time is not None
    if _takes_ranker(people, plan):
        return recommender_over_time.learn if is_timed else recommender.learn
    return over_time.learn if is_timed else network.learn


def is_ranker(backbone: Any) -> bool:
    return isinstance(backbone, str) and backbone.lower() == RANKER


def _takes_ranker(people: Dataset, plan: Plan) -> bool:
    """It is the default for links wherever it can serve, and nothing else takes items."""
    edges = people.edges
    backbone = plan.options.backbone
    if plan.task != "links" or edges is None:
        if is_ranker(backbone):
            raise InputError("`backbone='ranker'` predicts links: leave out `label`.")
        return False
    sides_are_unstated = people.reading.bipartite is None and not edges.is_two_sided
    if sides_are_unstated and has_two_kinds(edges.pairs, len(people)):
        raise InputError(
            "The edges only link nodes of two different kinds, as people and items are. To "
            "recommend items, give the edges as a table of people and items, list only the people "
            "in any `nodes`, and pass `bipartite=True`. If all are people, pass `bipartite=False`."
        )
    if edges.is_two_sided and not (backbone is None or is_ranker(backbone)):
        raise InputError("People and items need `backbone='ranker'`, which is the default.")

    kind = plan.oracle.kind
    can_serve = plan.options.method_name in NON_NETWORK_METHODS and kind in link_data.ORACLES
    if is_ranker(backbone) or edges.is_two_sided:
        if not can_serve:
            raise InputError(
                "The backbone ranker takes the method plus or vanilla. It finds peers again in "
                "each graph that it is applied to, so its oracle is jaccard, cosine or distance."
            )
        return True
    # Without items, every person is also a candidate.
    fits = link_data.fits_limits(people=len(people), candidates=len(people))
    return backbone is None and can_serve and fits
