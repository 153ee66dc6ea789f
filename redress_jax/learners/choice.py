"""Which learner `train` uses."""

from typing import Any

from redress_jax.errors import InputError
from redress_jax.files.people.dataset import Dataset
from redress_jax.learners import boosting, network, over_time, scorecard
from redress_jax.learners.plan import Learner, Plan
from redress_jax.models.boosting import BOOSTING, MAX_WORK, suits_table_models
from redress_jax.models.card_model import SCORECARD

TABLE_TASKS = ("classification", "regression")
TABLE_METHODS = ("plus", "vanilla")  # Trees and scorecards take no loss of a network.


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
        and plan.options.method_name in TABLE_METHODS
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
    return network.learn if plan.timing.edge_time is None else over_time.learn
