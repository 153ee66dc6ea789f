"""`plus` is no algorithm of its own. It chooses the one that suits the task and the yardstick.

| task         | by what people get            | by the paper's ranking   |
|--------------|-------------------------------|--------------------------|
| classes      | `agree_on_classes`            | `rank_logits`            |
| two classes  | `agree_on_decision_and_score` | `close_probability_gaps` |
| amounts      | `close_amount_gaps`           | the same                 |
| links        | `correlate_link_scores`       | `rank_embeddings`        |
| `peer` links | `search_smoothing`            | the same                 |

The benchmark's tuned recipe has `rank_logits_and_agree` in place of `rank_logits`.
"""

from collections.abc import Callable

from redress_jax.training.fairness import amounts, classes, links
from redress_jax.training.fairness.parts import Algorithm, Reference, Selection
from redress_jax.training.settings import Setup
from redress_jax.training.tasks.classification import Classification
from redress_jax.training.tasks.links import LinkPrediction


def choose_algorithm(setup: Setup) -> Callable[[Setup, Reference], Algorithm]:
    task = setup.task
    by_ranking = setup.selects_by_ranking
    if isinstance(task, LinkPrediction):
        if task.ranks_edges:
            return links.search_smoothing
        return links.rank_embeddings if by_ranking else links.correlate_link_scores
    if isinstance(task, Classification):
        if len(task.classes) > 2:
            return classes.rank_logits if by_ranking else classes.agree_on_classes
        return classes.close_probability_gaps if by_ranking else classes.agree_on_decision_and_score
    return amounts.close_amount_gaps


def choose_selection(setup: Setup, vanilla: Reference) -> Selection:
    """How checkpoints are picked, whatever the method."""
    by_ranking = setup.selects_by_ranking
    if isinstance(setup.task, LinkPrediction):
        select = links.select_by_ranking if by_ranking else links.select_by_overlap_gain
    elif isinstance(setup.task, Classification):
        select = classes.select_by_ranking if by_ranking else classes.select_by_disagreement
    else:
        select = amounts.select_by_peer_gap
    return select(setup, vanilla)
