import numpy as np
import pytest

from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories
from redress_jax.metrics.predictions import DecisionRule, Predictions, interpret

SCORE = np.linspace(0.1, 0.9, 20)


def predictions(*classes):
    if len(classes) == 1:
        return Predictions(SCORE[:, None], "score", classes)
    return Predictions(np.column_stack([1 - SCORE, SCORE]), "probabilities", classes or None)


@pytest.mark.parametrize(
    ("classes", "rule", "direction", "is_asked"),
    [
        (("no", "yes"), {}, 1, True),
        (("0", "1"), {"positive": 1}, 1, True),
        (("other", "approved"), {"favourable": "words"}, 1, False),
        (("denied",), {}, -1, False),
        (("denied",), {"favourable": "high"}, 1, False),
        (("approved", "other"), {}, -1, False),
        (("cat", "dog"), {}, 1, True),
    ],
)
def test_the_good_end_follows_the_classes_or_is_asked(classes, rule, direction, is_asked):
    found = interpret(predictions(*classes), None, DecisionRule(**rule), None, has_groups=True)
    assert (found.after.direction, bool(found.warnings)) == (direction, is_asked)
    assert bool(found.notices) == (direction < 0)


def test_unnamed_outputs_take_their_class_from_those_before():
    labels = Categories("label", np.arange(20) % 2, ("denied", "other"))
    rule, before = DecisionRule(), predictions("other", "denied")
    assert interpret(predictions(), before, rule, labels).after.classes == ("other", "denied")
    assert interpret(predictions(), before, rule, None).after.direction == -1


def test_outputs_for_different_classes_are_not_compared():
    with pytest.raises(InputError, match="Pass the same class's in both"):
        interpret(predictions("yes"), predictions("no"), DecisionRule(), None)
