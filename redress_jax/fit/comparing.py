"""The test figures of a fitted model and of its simple alternatives, measured alike."""

from typing import Any

import numpy as np

from redress_jax.fit.scoring import is_rankable
from redress_jax.fit.task import Task
from redress_jax.fit.terms import Scope, make_judge
from redress_jax.models.oracle_view import OracleView


def beside_alternatives(
    task: Task,
    scope: Scope,
    view: OracleView,
    fair: np.ndarray,
    vanilla: np.ndarray,
    max_utility_drop: float,
    ordinary: dict[str, np.ndarray],
) -> dict[str, dict[str, float]]:
    """`ordinary` are the outputs of models that ignore the graph.

    `standard_error` is that of the difference in utility from the `fair` model.
    """
    ours = task.utility(fair, "test")
    judge = make_judge(scope, None) if task.nodes("test") is None else None

    def figures(outputs: Any) -> dict[str, float]:
        utility = task.utility(outputs, "test")
        found = {"utility": utility.value, "standard_error": utility.error_against(ours)}
        found |= {"ndcg": judge(outputs)} if judge and is_rankable(outputs) else {}
        return found | task.figures(outputs, scope)

    others = task.alternatives(vanilla, scope, view, max_utility_drop) | ordinary
    return {
        name: figures(each) for name, each in {"fair": fair, "vanilla": vanilla, **others}.items()
    }
