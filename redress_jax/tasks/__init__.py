"""What there is to predict. A task owns its split, its loss, its utility and its guards."""

from redress_jax.fit.task import Task
from redress_jax.tasks.classification import Classification
from redress_jax.tasks.links import LinkPrediction
from redress_jax.tasks.regression import Regression

# By the name that `train` takes as `task`.
TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "links": LinkPrediction,
}
