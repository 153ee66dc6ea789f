"""What there is to predict. A task owns its split, its loss and its utility."""

from redress_jax.training.task import Task
from redress_jax.training.tasks.classification import Classification
from redress_jax.training.tasks.links import LinkPrediction
from redress_jax.training.tasks.regression import Regression

# By the name that `train` takes as `task`.
TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "links": LinkPrediction,
}
